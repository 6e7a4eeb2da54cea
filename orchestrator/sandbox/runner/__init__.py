"""The detached runner: sees one program to its end, whatever becomes of the supervisor.

It imports only the standard library, to stay small. It outlives upgrades, so `spec.json` and
`result.json` carry a version, and it loads all of our modules that it needs before the program starts.
"""
