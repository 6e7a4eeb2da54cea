"""The git remote that a fleet's hosts share. It is reached with this host's own git credentials."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.domain.text import one_line
from orchestrator.workspace.files import locked
from orchestrator.workspace.git import GitError, inherit_lock
from orchestrator.workspace.repository import Repository

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--refmap=")
_PUSH = ("push", "--porcelain", "--atomic", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_LEASE_LOST = re.compile(r"stale info|non-fast-forward|fetch first|cannot lock ref|failed to (update ref|lock)")
_TIMEOUTS = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "60"}


class LeaseLost(Exception):
    """A ref is no longer where the push expected it, so nothing was pushed."""


@dataclass(frozen=True)
class SharedRemote:
    repository: Repository
    remote: str
    fleet_id: str

    def ref(self, name: str) -> str:
        """Here and there alike. They are not branches, so they start no CI and no clone fetches them."""
        return f"refs/agent-flow/fleet-{self.fleet_id}/{name}"

    def read(self, pattern: str) -> dict[str, str]:
        lines = (line.split("\t") for line in self._call("ls-remote", "--", self.remote, pattern).splitlines())
        return {ref: commit for commit, ref in lines}

    def tip(self, branch: str) -> str:
        commit = self.fetch(f"refs/heads/{branch}", self.ref(f"heads/{branch}"))
        if commit is None:
            raise ForgeRefused(f'The remote {self} has no branch "{branch}". Push it, or set `base`.')
        return commit

    def fetch(self, ref: str, into: str) -> str | None:
        """The commit, if the remote has the ref and it is no pattern."""
        with locked(self.repository.git_dir / "agent-flow" / "fetch.lock") as lock, inherit_lock(lock):
            try:
                self._call(*_FETCH, "--prune", "--", self.remote, f"+{ref}:{into}")
            except ForgeUnavailable as error:
                if "couldn't find remote ref" in error.message:
                    return None
                for stale in self.repository.git_dir.glob(f"{into}.lock"):  # Of a fetch that a reboot cut short.
                    stale.unlink()
                raise
            return None if "*" in ref else self.repository.resolve(into)

    def lacks(self, commits: Collection[str]) -> bool:
        query = "".join(f"{commit}\n" for commit in commits).encode()
        return bool(commits) and " missing" in self.repository.git("cat-file", "--batch-check", stdin=query)

    def push(self, refs: Mapping[str, str | None], leases: Mapping[str, str | None] = {}) -> None:
        """All or none. None is no ref: so one is deleted, or must not exist. One with no lease is overwritten."""
        expected = (f"--force-with-lease={ref}:{commit or ''}" for ref, commit in leases.items())
        updates = (f"{'+' * (ref not in leases)}{commit or ''}:{ref}" for ref, commit in refs.items())
        if refs:
            self._call(*_PUSH, *expected, "--", self.remote, *updates, has_leases=bool(leases))

    def _call(self, *args: str, has_leases: bool = False) -> str:
        try:
            done = self.repository.git.using(**_TIMEOUTS).attempt(*args)
        except GitError as error:
            raise ForgeUnavailable("transient", f"Cannot reach the remote {self}: {error.reason}") from None
        output, errors = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        if done.returncode == 0:
            return output
        refusals = re.findall(r"(?m)^!\t.*\t(.*)$", output)
        if has_leases and refusals and _LEASE_LOST.search(output + errors):
            raise LeaseLost
        problem = _without_login(one_line(" ".join([*dict.fromkeys(refusals), errors]), 600))
        if refusals:
            raise ForgeRefused(f"The remote {self} refuses the push: {problem}")
        raise ForgeUnavailable("transient", f"Cannot reach the remote {self}: {problem}")

    def __str__(self) -> str:
        return _without_login(self.remote)


def _without_login(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)
