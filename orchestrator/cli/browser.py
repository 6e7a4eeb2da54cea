"""Opening a link in the operator's browser."""

import subprocess
import sys
from collections.abc import Mapping


def open_in_browser(link: str, env: Mapping[str, str]) -> None:
    """Does not wait. Does nothing without a desktop, where Python would start a text browser that cannot sign in."""
    if sys.platform == "darwin" or any(env.get(name) for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")):
        argv, quiet = [sys.executable, "-I", "-m", "webbrowser", link], subprocess.DEVNULL
        subprocess.Popen(argv, env=env, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
