"""Fetching from the forge and pushing to it, with its token and never over a commit that we have not seen."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.domain.text import one_line
from orchestrator.workspace.files import locked
from orchestrator.workspace.git import Git, GitError
from orchestrator.workspace.repository import Repository

_NOT_SIGNED_IN = re.compile(r"could not read Username|Authentication failed|returned error: 401")
_MOVED = re.compile(r"returned error: 30[1278]")
_REFUSED = re.compile(r"\[remote rejected\]|returned error: (?:30|4(?!08|29))|repository '.*' not found|shallow")

_PUSH_FLAGS = ("--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")


def tracking_ref(ref: str) -> str:
    """The local ref that holds what was last fetched from this ref on the forge."""
    return f"refs/agent-flow/forge/{ref.removeprefix('refs/')}"


@dataclass(frozen=True)
class Remote:
    repository: Repository
    url: str
    token: str = field(repr=False)
    find_new_url: Callable[[], str] | None = None
    """Asks the forge where a renamed repository is now. Git would take the token wherever a redirect points."""

    @property
    def _git(self) -> Git:
        """The token travels in the environment of this one process, and is sent to this one address."""
        login = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        settings = [
            (f"http.{self.url}.extraHeader", ""),
            (f"http.{self.url}.extraHeader", f"Authorization: Basic {login}"),
            # The operator's own rewrites and helpers would have the push made in their name.
            (f"url.{self.url}.insteadOf", self.url),
            (f"url.{self.url}.pushInsteadOf", self.url),
            ("credential.helper", ""),
            ("http.followRedirects", "false"),
            ("http.lowSpeedLimit", "1"),
            ("http.lowSpeedTime", "60"),
        ]
        variables = {"GIT_ASKPASS": "", "GIT_CONFIG_COUNT": str(len(settings))}
        env = self.repository.git.env
        # The API's client reads the first of each pair, and most builds of git only the second.
        for usual, gits in (("SSL_CERT_FILE", "GIT_SSL_CAINFO"), ("SSL_CERT_DIR", "GIT_SSL_CAPATH")):
            if env.get(usual) and gits not in env:
                variables[gits] = env[usual]
        for index, (key, value) in enumerate(settings):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return self.repository.git.using(**variables)

    def fetch(self, ref: str) -> str | None:
        """Fetch a full ref, such as `refs/heads/main`, and return its commit. None if the forge has no such ref."""
        flags = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-prune")
        with locked(self.repository.git_dir / "agent-flow" / "fetch.lock"):
            problem = self._try_git("fetch", flags, f"+{ref}:{tracking_ref(ref)}")
            if problem is None:
                return self.repository.resolve(tracking_ref(ref))
        if "couldn't find remote ref" in problem:
            return None
        raise self._error("fetch from", problem)

    def tip(self, branch: str) -> str:
        commit = self.fetch(f"refs/heads/{branch}")
        if commit is None:
            raise ForgeRefused(f'{self.url} has no branch "{branch}". Push it, or set `base` in agent-flow.toml.')
        return commit

    def task_branches(self) -> list[int]:
        """The task ids that have a branch on the forge. Some may come from another clone's store."""
        try:
            listed = self._run("ls-remote", (), "refs/heads/agent/task-*")
        except GitError as error:
            raise self._error("list", error.reason) from None
        return [int(number) for number in re.findall(r"/task-(\d{1,9})$", listed, re.MULTILINE)]

    def push(self, commit: str, branch: str, replacing: str | None = None) -> None:
        """Push without force, or else in place of exactly the commit `replacing`.

        If the branch has moved, this raises a transient error, and the retry sees the new tip.
        """
        lease = [f"--force-with-lease=refs/heads/{branch}:{replacing}"] if replacing else []
        if problem := self._try_git("push", (*_PUSH_FLAGS, *lease), f"{commit}:refs/heads/{branch}"):
            raise self._error("push to", problem)

    def require_push_access(self) -> None:
        """A dry run sends nothing, but the forge lets only those begin one who may push."""
        if problem := self._try_git("push", ("--dry-run", *_PUSH_FLAGS), ":refs/heads/agent/task-0"):
            raise self._error("push to", problem)

    def _run(self, command: str, flags: tuple[str, ...], refs: str) -> str:
        try:
            return self._git(command, *flags, self.url, refs)
        except GitError as error:
            if not (self.find_new_url and _MOVED.search(error.reason)):
                raise
            return replace(self, url=self.find_new_url(), find_new_url=None)._run(command, flags, refs)

    def _try_git(self, command: str, flags: tuple[str, ...], refs: str) -> str | None:
        try:
            self._run(command, flags, refs)
        except GitError as error:
            return error.reason or "git gave no reason"
        return None

    def _error(self, doing: str, problem: str) -> ForgeUnavailable | ForgeRefused:
        if _NOT_SIGNED_IN.search(problem):
            return ForgeUnavailable("auth", f"{self.url} does not accept the token. Has it expired?")
        message = f"Cannot {doing} {self.url}: {one_line(problem, 600)}"
        return ForgeRefused(message) if _REFUSED.search(problem) else ForgeUnavailable("transient", message)
