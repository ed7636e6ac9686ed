"""Find what is wrong with sensors and loggers, and set it aside.

A fault is what a channel doesn't otherwise do. So every test compares with the channel's own
habits, and a channel whose habit is to pause, jump or flare is left as it is.
"""
