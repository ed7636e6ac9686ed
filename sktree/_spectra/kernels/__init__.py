"""The fast forms of equations 9 to 11. They use the array API, and so run on any device."""
