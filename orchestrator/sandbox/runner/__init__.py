"""The runner: a detached process that watches one program until it ends, whatever happens to the supervisor.

It imports only the standard library, to stay small. A runner may outlive an upgrade, so `spec.json` and `result.json`
carry a version, and it loads all the modules of ours that it needs before the program starts.
"""
