"""Calls the git program. No call runs a hook or waits for a person."""

import os
import selectors
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.domain.errors import SetupError

_TIMEOUT_SECONDS = 900
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
# Git sets these when it starts agent-flow from a hook or an alias. They would point our calls at the wrong place.
_LOCATION_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
)
_FIXED_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
_LOCKS: ContextVar[tuple[int, ...]] = ContextVar("inherited_locks", default=())


@contextmanager
def inherit_lock(lock: int) -> Iterator[None]:
    """Pass this lock to every git process started in the block.

    If the daemon is killed while git is running, git keeps the lock, and the next daemon waits for it to finish.
    """
    token = _LOCKS.set((*_LOCKS.get(), lock))
    try:
        yield
    finally:
        _LOCKS.reset(token)


class GitError(SetupError):
    def __init__(self, command: str, reason: str) -> None:
        super().__init__("git_failed", f"git {command} failed: {reason}")
        self.reason = reason


def _command(args: tuple[str, ...]) -> str:
    """The subcommand, which may come after git's own options."""
    return _command(args[2:]) if args[0] == "-c" else next((arg for arg in args if not arg.startswith("-")), args[0])


def operator_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str] = field(default_factory=operator_environment)

    def using(self, **variables: str) -> "Git":
        """A copy that runs git with these extra environment variables."""
        return replace(self, env={**self.env, **variables})

    def with_settings(self, settings: Mapping[str, str]) -> "Git":
        variables = {"GIT_CONFIG_COUNT": str(len(settings))}
        for index, (key, value) in enumerate(settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return self.using(**variables)

    def attempt(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Run git and return the finished process, whatever its exit code."""
        with self._start(args, has_input=bool(stdin)) as process:
            try:
                out, errors = process.communicate(stdin or None, _TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                raise GitError(_command(args), f"it did not finish in {_TIMEOUT_SECONDS} seconds") from None
            finally:
                process.kill()  # This does nothing if git has ended.
        return subprocess.CompletedProcess(process.args, process.returncode, out, errors)

    def _start(self, args: tuple[str, ...], *, has_input: bool = False) -> "subprocess.Popen[bytes]":
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        try:
            # Git runs in a session of its own, so that Ctrl-C cannot interrupt it halfway through a merge.
            return subprocess.Popen(
                ["git", *settings, *args],
                cwd=self.cwd,
                env={**self.env, **_FIXED_VARIABLES},
                stdin=subprocess.PIPE if has_input else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                pass_fds=_LOCKS.get(),
            )
        except FileNotFoundError as error:
            raise GitError(_command(args), f"{error.filename} was not found") from None

    def output(self, *args: str, stdin: bytes = b"") -> bytes:
        done = self.attempt(*args, stdin=stdin)
        if done.returncode:
            raise GitError(_command(args), done.stderr.decode(errors="replace").strip())
        return done.stdout

    def first_bytes(self, count: int, *args: str) -> bytes:
        """As `output`, but git is ended once it has printed this much. Only for commands that write nothing."""
        out, errors = bytearray(), bytearray()
        with self._start(args) as process, selectors.DefaultSelector() as selector:
            assert process.stdout
            assert process.stderr
            selector.register(process.stdout, selectors.EVENT_READ, out)
            selector.register(process.stderr, selectors.EVENT_READ, errors)
            while selector.get_map():
                if not (ready := selector.select(_TIMEOUT_SECONDS)):
                    process.kill()
                    raise GitError(_command(args), f"it printed nothing for {_TIMEOUT_SECONDS} seconds")
                for key, _ in ready:
                    if chunk := os.read(key.fd, 1 << 16):
                        key.data.extend(chunk)
                    else:
                        selector.unregister(key.fd)
                if len(out) >= count:
                    process.kill()
                    del out[count:]
                    return bytes(out)
        if process.returncode:
            raise GitError(_command(args), errors.decode(errors="replace").strip())
        return bytes(out)

    def __call__(self, *args: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.output(*args, stdin=stdin)).removesuffix("\n")

    def records(self, *args: str, stdin: bytes = b"") -> list[bytes]:
        """The NUL-separated fields that a command prints when it is given `-z`."""
        return self.output(*args, stdin=stdin).split(b"\0")[:-1]

    def maybe(self, *args: str) -> str | None:
        """The command's output, or None if it fails."""
        done = self.attempt(*args)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def decode_name(path: bytes) -> str:
    """Decode a path or a commit subject as text that can be stored and shown, even if it is not UTF-8."""
    return path.decode(errors="backslashreplace")
