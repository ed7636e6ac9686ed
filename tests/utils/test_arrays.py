import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("library", ["array_api_strict", "torch"])
def test_other_array_libraries(library):
    # SciPy reads the variable on import, so this needs a process of its own.
    pytest.importorskip(library)
    command = [sys.executable, "-W", "error", "-m", "tests.on_device", library]
    subprocess.run(command, env=os.environ | {"SCIPY_ARRAY_API": "1"}, check=True)
