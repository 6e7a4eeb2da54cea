"""Runs a command as root or as an ordinary user, whichever the tests themselves are."""

import os
import shutil
import stat
import sys
from pathlib import Path

from tests.support.world import ROOT

_NOBODY = 65534


def command_as(user, world):
    """The command prefix that runs a program as `user`, which is "root" or "ordinary"."""
    if (user == "root") == (os.getuid() == 0):
        return []
    if user == "root":
        return ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL"]
    for path in (world.folder, *world.folder.rglob("*")):
        os.lchown(path, _NOBODY, _NOBODY)
    # An ordinary user cannot enter root's folders. So, in a mount namespace, each is replaced with an open folder
    # that holds only the paths that the command needs.
    needed = [Path(sys.base_prefix), Path(sys.prefix), ROOT, (ROOT / "tests/clis/node_modules").resolve(), world.folder]
    closed = {path: [p for p in path.parents if not p.stat().st_mode & stat.S_IXOTH] for path in needed}
    words = ["bwrap", "--dev-bind", "/", "/"]
    for folder in {folders[-1] for folders in closed.values() if folders}:
        words += ["--tmpfs", folder]
    for path in (path for path, folders in closed.items() if folders):
        words += ["--dir", path, "--bind", path, path]
    setpriv = shutil.which("setpriv", path=os.defpath)
    return [*words, setpriv, f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
