"""Runs a program in a sandbox, under a runner: a small detached process that outlives the supervisor.

Start with `backends.py` for how a program is confined, and with `runs.py` for how it is started, followed and stopped.
"""
