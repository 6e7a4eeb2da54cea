"""Git, as people and agents call it, and as the oracles read it."""

import subprocess
from collections import defaultdict

from tests.stateful.lines import LINE


def git(folder, *args):
    """What it prints, or None if it fails."""
    done = subprocess.run(["git", *args], cwd=folder, capture_output=True, text=True)
    return None if done.returncode else done.stdout.strip()


def files_at(folder, commit):
    """The lines of each file of a commit."""
    files = defaultdict(list)
    for found in (git(folder, "grep", "-z", "", commit) or "").splitlines():
        path, _, line = found.removeprefix(f"{commit}:").partition("\0")
        files[path].append(line)
    return dict(files)


def lines_of(files):
    return {line for lines in files.values() for line in lines if LINE.fullmatch(line)}


def lines_reachable(folder, *refs):
    """Every line of every commit that these refs reach."""
    log = git(folder, "log", "--ignore-missing", "-m", "-p", "--format=", *refs, "--") if refs else ""
    return set(LINE.findall(log))
