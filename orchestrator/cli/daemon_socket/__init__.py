"""Has a running daemon carry out the everyday commands, with the code that it has loaded already.

The daemon runs the very same command functions, so their output and exit codes are the same. It declines whatever
might come out differently in its process, and the command then runs as it does with no daemon.
"""
