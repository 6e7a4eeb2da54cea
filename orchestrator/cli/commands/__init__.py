"""One file for each command, or group of commands. `cli/main.py` lists them in the order of `--help`.

Every start loads all of these files, so each imports what is slow to load inside the function that needs it.
"""
