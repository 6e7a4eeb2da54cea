"""Makes accented arguments and paths work where the locale is not UTF-8."""

import io
import locale
import os
import sys

_RESTARTED = "agent_flow_ascii_locale"


def adapt_to_locale() -> None:
    """Call this first, since it may start the command again.

    Python chooses its encoding for paths and arguments as it starts. It usually replaces ASCII with UTF-8 by itself,
    but not under PYTHONUTF8=0, nor for a locale that is ASCII under another name than C.
    """
    if sys.getfilesystemencoding() == "ascii" and _RESTARTED not in sys._xoptions:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", "-X", _RESTARTED, *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            keeps_locale = _RESTARTED in sys._xoptions and "PYTHONIOENCODING" not in os.environ
            encoding = locale.getencoding() if keeps_locale else stream.encoding
            if encoding != "utf-8":  # Escape what the locale cannot show, instead of failing.
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
