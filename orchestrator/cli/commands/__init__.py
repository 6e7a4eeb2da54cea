"""One file for each command, or group of commands. `cli/app.py` lists them in the order of `--help`.

`--help` loads all of these files, so each imports what is slow to load inside the function that needs it.
"""
