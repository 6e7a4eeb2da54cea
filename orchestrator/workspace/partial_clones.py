"""Fetches what a partial clone lacks. Git does that by itself, but our own git directory knows no remote."""

from orchestrator.domain.errors import SetupError
from orchestrator.domain.text import one_line
from orchestrator.workspace.git import Git
from orchestrator.workspace.repository import Repository

_FLAGS = ("--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none", "--stdin")


def fetch_files(repository: Repository, private: Git, treeish: str) -> None:
    """Make sure that every folder and file of this commit is here. Its folders have to come first."""
    git = repository.git.using(GIT_ASKPASS="")
    asked: list[bytes] = []
    problem = ""
    while missing := _missing(private, treeish):
        if missing == asked:
            raise SetupError(
                "partial_clone",
                f"This is a partial clone that lacks files of {treeish[:12]}, and they could not be fetched: "
                f"{one_line(problem, 300)} Make {repository.promisors[0]} reachable with no password prompt, "
                "or use a clone made without --filter.",
            )
        asked = missing
        for remote in repository.promisors:
            fetch = ("-c", "fetch.negotiationAlgorithm=noop", "fetch", *_FLAGS, "--", remote)
            done = git.attempt(*fetch, stdin=b"\n".join(missing) + b"\n")
            if done.returncode == 0:
                break
            problem = done.stderr.decode(errors="replace")


def _missing(private: Git, treeish: str) -> list[bytes]:
    listed = private.output("rev-list", "--objects", "--no-object-names", "--no-walk", "--missing=print", treeish)
    return sorted(line[1:] for line in listed.splitlines() if line.startswith(b"?"))
