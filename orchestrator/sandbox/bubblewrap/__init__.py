"""The bubblewrap back end, for Linux. Only `sandbox/backends.py` imports it."""
