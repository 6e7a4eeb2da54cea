"""The rules for how a task moves from phase to phase. No I/O; start reading at `state_machine.py`."""
