"""Sets everything up, then runs the Game of 24 example with this script's arguments."""

import sys

from environment import PYTHON, ROOT, install, run

install()
run(PYTHON, ROOT / "examples" / "game24.py", *(sys.argv[1:] or ["4 5 6 10"]), cwd=None)
