"""`python -m treequest`."""

from treequest.cli import main

if __name__ == "__main__":
    main(prog_name="treequest")
