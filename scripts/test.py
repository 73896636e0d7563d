"""Sets everything up, then runs every test, Rust and Python. Arguments go to pytest."""

import sys
from concurrent.futures import ThreadPoolExecutor

from environment import PYTHON, install, run

# Much of the wheel's build uses one core.
with ThreadPoolExecutor() as pool:
    installing = pool.submit(install, "[test,lint]")
    run("cargo", "test", "--locked", "--package", "treequest-core", "--tests")
    installing.result()
run(PYTHON, "-m", "pytest", "--numprocesses", "auto", "--maxprocesses", "4", *sys.argv[1:])
