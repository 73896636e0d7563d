"""Sets everything up, then runs every test, Rust and Python. Arguments go to pytest."""

import sys

from environment import PYTHON, install, run

install("[test,lint]")
run("cargo", "test", "--locked", "--package", "treequest-core")
run(PYTHON, "-m", "pytest", "--numprocesses", "auto", "--maxprocesses", "4", *sys.argv[1:])
