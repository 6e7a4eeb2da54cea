"""The back end on Anthropic's sandbox-runtime (srt), for macOS and Linux. Only `sandbox/backends.py` imports it.

`paths.py` turns our mounts into rules that srt can apply, `settings.py` writes them in srt's terms, and `handle.py`
starts `launcher.mjs` with them.
"""
