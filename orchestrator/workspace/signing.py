"""Signs commits with the operator's own git, its config and their key. Nothing here may ask a person for anything."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.domain.errors import SigningUnavailable
from orchestrator.domain.text import one_line
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.git import operator_environment
from orchestrator.workspace.repository import Identity, Repository

TIMEOUT_SECONDS = 20
"""For a program that asks a person all the same, as for a touch of a security key."""
_PROGRAMS = {"openpgp": "gpg", "ssh": "ssh-keygen", "x509": "gpgsm"}
# Git has no setting for gpg's arguments. With these, gpg-agent starts no pinentry, and gpg gives up at once unless the
# passphrase is cached or in a file that gpg.conf names.
_BATCH_GPG = '#!/bin/sh\nexec "$AGENT_FLOW_GPG" --batch --no-tty --pinentry-mode loopback "$@"\n'
_NO_QUESTIONS = {"SSH_ASKPASS_REQUIRE": "never", "SSH_ASKPASS": "false", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
_HOW_TO_UNLOCK = {
    "openpgp": "If it has a passphrase, sign something yourself, as with `echo | gpg --clearsign`.",
    "ssh": "Add it with `ssh-add` to the agent in agent-flow's SSH_AUTH_SOCK.",
}


@dataclass(frozen=True)
class Signer:
    repository: Repository
    state: Path

    @property
    def format(self) -> str:
        return self.repository.settings.get("gpg.format", "openpgp")

    def commit(self, tree: str, parents: Sequence[str], message: str, author: Identity, committer: Identity) -> str:
        """Raises SigningUnavailable if the key cannot be used now."""
        people = {
            f"GIT_{role}_{field}": value
            for role, person in (("AUTHOR", author), ("COMMITTER", committer))
            for field, value in zip(("NAME", "EMAIL"), person, strict=True)
        }
        settings = ["-c", "i18n.commitEncoding=UTF-8"]
        if self._is_gnupg:
            settings += ["-c", f"gpg.program={self._batch_gpg()}"]
        command = ["git", *settings, "commit-tree", "-S", tree, *(word for p in parents for word in ("-p", p))]
        done = self._run(command, message, people | {"AGENT_FLOW_GPG": self._program})
        if done.returncode == 0:
            return done.stdout.strip()
        # Without the names of git's temporary files, the reason stays the same from one try to the next.
        said = one_line(re.sub(r"\S*\.git_signing\S*", "…", done.stderr), 300)
        locked = f"The key is locked or out of reach. {_HOW_TO_UNLOCK.get(self.format, '')} Git says: {said}"
        raise SigningUnavailable(f"The commit cannot be signed. {self.what_is_missing(committer) or locked}")

    def what_is_missing(self, committer: Identity) -> str | None:
        """A fault of the set-up, which unlocking a key would not mend."""
        settings = self.repository.settings
        key = settings.get("user.signingkey")
        if self.format not in _PROGRAMS:
            return f"Git's gpg.format is {one_line(self.format)!r}, and must be one of {', '.join(_PROGRAMS)}."
        if shutil.which(self.repository.root / self._program if "/" in self._program else self._program) is None:
            return f"{self._program} was not found."
        if self.format == "ssh":
            if not (key or settings.get("gpg.ssh.defaultkeycommand")):
                return "Git's user.signingkey is not set."
            if key and not key.startswith(("key::", "ssh-")) and not (self.repository.root / _expanded(key)).exists():
                return f"Git's user.signingkey is {one_line(key)}, and there is no such file."
        elif self._is_gnupg:
            key = key or "{} <{}>".format(*committer)
            if self._run([self._program, "--batch", "--list-secret-keys", "--", key]).returncode:
                return f"gpg has no secret key for {one_line(key)}. Set git's user.signingkey to one that it has."
        return None

    @property
    def _program(self) -> str:
        keys = (f"gpg.{self.format}.program", *["gpg.program"] * (self.format == "openpgp"))
        named = [value for key, value in self.repository.settings.items() if key in keys]
        return _expanded(named[-1]) if named else _PROGRAMS.get(self.format, "")

    @property
    def _is_gnupg(self) -> bool:
        """Any other program gets only the arguments that git gives it."""
        return self.format == "openpgp" and Path(self._program).name in ("gpg", "gpg2")

    def _batch_gpg(self) -> Path:
        script = self.state / "batch-gpg"
        if not (os.access(script, os.X_OK) and script.read_text() == _BATCH_GPG):
            write_atomically(script, _BATCH_GPG)
            script.chmod(0o700)
        return script

    def _run(
        self, command: Sequence[str], stdin: str = "", variables: Mapping[str, str] = {}
    ) -> subprocess.CompletedProcess[str]:
        """Unlike other git calls it inherits no lock, since gpg may start an agent that would hold it for good.

        In a session of its own it has no terminal to ask on, and can be ended together with its children.
        """
        with subprocess.Popen(
            command,
            cwd=self.repository.root,
            env={**operator_environment(), **_NO_QUESTIONS, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                out, errors = process.communicate(stdin, TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for zombies.
                    os.killpg(process.pid, signal.SIGKILL)
                problem = f"{self._program} did not answer in {TIMEOUT_SECONDS} s. It may be waiting for you."
                raise SigningUnavailable(f"The commit cannot be signed. {problem}") from None
        return subprocess.CompletedProcess(command, process.returncode, out, errors)


def _expanded(path: str) -> str:
    return os.path.expanduser(path)  # noqa: PTH111  # Path would drop a leading ./, and raise for an unknown user.
