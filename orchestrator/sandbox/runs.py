"""Starts, follows and stops a run: one program under one runner.

All that the supervisor knows of a run is its folder, so a restarted supervisor can take it up again. No process is
known by its id alone, since ids are reused. The folder holds:

    spec.json, stdin    what to run, written before the start
    lock                held by the runner for as long as it lives
    stop                a FIFO; a byte written to it stops the run
    wakeups             a socket that tells followers of output and of the runner's exit
    stdout, stderr      the program's output, with secrets masked
    refused             the hosts that the proxy refused, one JSON line each
    processes           the program's processes, until they have been ended; see runner/tree.py
    runner.log          the runner's own errors
    result.json         how the run ended
"""

import contextlib
import fcntl
import json
import mmap
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import model_validator

from orchestrator.domain.errors import SetupError
from orchestrator.domain.model import Model
from orchestrator.sandbox.forkserver_client import forkserver
from orchestrator.sandbox.runner.login_lease import Login
from orchestrator.sandbox.runner.routes import Network
from orchestrator.sandbox.runner.tree import ProcessTree
from orchestrator.sandbox.wakeups import Wakeups, listening
from orchestrator.workspace.files import notify_fifo, write_unread
from orchestrator.workspace.git import decode_name

if TYPE_CHECKING:
    from anyio import Event

MAX_LINE_BYTES = 16 * 1024 * 1024


class RunSpec(Model):
    version: Literal[1] = 1
    argv: tuple[str, ...]
    cwd: str
    timeout: float
    stall_timeout: float
    final_events: tuple[str, ...] = ()
    """A JSON line with one of these types means that the program has finished its work."""
    grace: float = 5.0
    """How many seconds it then has to exit by itself."""
    max_output: int = 256 * 1024 * 1024
    wait_for_room: float = 0
    """How many seconds the runner keeps trying to write the result while the disk is full."""
    handle: str | None = None
    """The back end's `Sandbox.handle`. Without one there is no proxy, and the two limits are ignored."""
    network: Network | None = None
    memory: int | None = None
    processes: int | None = None
    home: str = ""
    login: Login | None = None

    @model_validator(mode="after")
    def _handle_and_network_go_together(self) -> Self:
        if (self.handle is None) != (self.network is None):
            raise ValueError("a confined run needs both a handle and a network, and an unconfined run has neither")
        return self


class RunSecrets(Model):
    """The rest of a spec, which is never written to disk."""

    env: Mapping[str, str] = {}
    key: str = ""
    """The API key that the gateway adds to the program's requests."""
    tokens: Sequence[str] = ()
    """The same for each of `Network.servers`."""
    secrets: Sequence[str] = ()
    """Values to mask in the output."""


class RunResult(Model):
    version: Literal[1] = 1
    ending: Literal[
        "exited", "lingered", "timeout", "stalled", "flooded", "memory", "processes", "stopped", "unstarted", "lost"
    ]  # fmt: skip
    """`lingered`: it printed its final event but did not exit. `stalled`: it printed nothing for too long. `flooded`:
    it printed too much. `unstarted`: the runner could not start it. `lost`: the runner died and left no result."""
    exit_code: int | None = None
    seconds: float = 0.0
    error: str = ""

    @property
    def cut_short(self) -> bool:
        """Whether it was ended from outside, through no fault of the program."""
        return self.ending in ("stopped", "lost")


def _require_text(*words: str) -> None:
    for word in words:
        try:
            word.encode()
        except UnicodeEncodeError:
            advice = "Use a UTF-8 locale, such as LANG=C.UTF-8, and rename it if its name is in another encoding."
            raise SetupError(
                "bad_path", f"The path {decode_name(os.fsencode(word))} is not text here. {advice}"
            ) from None


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.ours = False
        """Whether this object started the run, rather than finding it on disk."""
        self._news = Wakeups(folder, on_output=True)
        self._news_returned: Event | None = None
        """Present while a task waits in `news`."""
        self._read_to = 0
        self._partial = bytearray()

    @property
    def started(self) -> bool:
        return (self.folder / "lock").exists()

    @property
    def reached_program(self) -> bool:
        """Whether the runner got as far as starting the program, which may therefore have cost something."""
        return (self.folder / "stdout").exists()

    def start(self, spec: RunSpec, secrets: RunSecrets, stdin: str = "", holding: Sequence[int] = ()) -> None:
        """`holding` are more locks for the runner to keep until it exits."""
        _require_text(*spec.argv, spec.cwd, spec.home)
        write_unread(self.folder / "spec.json", spec.model_dump_json(indent=1))
        write_unread(self.folder / "stdin", stdin)
        with contextlib.suppress(FileExistsError):
            os.mkfifo(self.folder / "stop")
        # The runner inherits these, so it can be found, stopped and followed from its first moment.
        with (
            (self.folder / "stop").open("r+b", buffering=0) as stop,
            (self.folder / "lock").open("xb", buffering=0) as lock,
            (self.folder / "runner.log").open("wb", buffering=0) as log,
        ):
            fcntl.flock(lock, fcntl.LOCK_EX)
            request = {"folder": str(self.folder), "environ": dict(os.environ), "private": secrets.model_dump()}
            with listening(self.folder) as listener:
                inherited = (log.fileno(), stop.fileno(), listener.fileno(), lock.fileno(), *holding)
                forkserver.spawn(json.dumps(request).encode(), inherited, spec.handle)
        self.ours = True

    def result(self) -> RunResult | None:
        """How the run ended, or None while the runner lives. If it died, this first ends what it left running."""
        with (self.folder / "lock").open("rb", buffering=0) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return None
        try:
            return RunResult.model_validate_json((self.folder / "result.json").read_bytes())
        except FileNotFoundError:
            ProcessTree(self.folder).end_what_is_left(just_died=False)
            return RunResult(ending="lost", error=self.tail("runner.log", 500))

    def stop(self) -> None:
        """Ask the runner to end the program. This does not wait, and does nothing if the run has ended."""
        notify_fifo(self.folder / "stop")

    async def news(self) -> None:
        """Wait until there may be more stdout, a new refusal or a result since the previous call returned.

        It may return with nothing new. Output wakes it at most five times a second, and the runner's exit at once.
        """
        import anyio  # Most commands wait for nothing, and need not load it.

        if self.result() is not None:
            await anyio.lowlevel.checkpoint()
        elif self._news_returned:  # Only one task can wait on the connection, so the others wait for that task.
            await self._news_returned.wait()
        else:
            returned = self._news_returned = anyio.Event()
            try:
                await self._news.wait()
            finally:
                self._news_returned = None
                returned.set()

    async def finished(self) -> RunResult:
        """Wait for the result. Output does not wake it."""
        with contextlib.closing(Wakeups(self.folder, on_output=False)) as wakeups:
            while (result := self.result()) is None:
                await wakeups.wait()
        return result

    def close(self) -> None:
        """Free our connection to the runner, which carries on. Call it when no task is waiting in `news`."""
        self._news.close()

    def wait(self) -> RunResult:
        """Block this thread until the run ends. Coroutines use `finished`."""
        while (result := self.result()) is None:
            with (self.folder / "lock").open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH)
        return result

    def refusals(self) -> list[tuple[str, str]]:
        """Each place that the proxy has refused so far, with the remedy."""
        try:
            return [tuple(json.loads(line)) for line in (self.folder / "refused").read_text().split("\n")[:-1]]
        except FileNotFoundError:
            return []

    def new_lines(self, *, to_the_end: bool) -> Iterator[bytes]:
        """Lines of stdout since the last call. One over MAX_LINE_BYTES is cut just past that length."""
        with contextlib.suppress(FileNotFoundError), (self.folder / "stdout").open("rb") as file:
            file.seek(self._read_to)
            while piece := file.readline(1 << 20):
                self._read_to += len(piece)
                self._partial += piece[: MAX_LINE_BYTES + 1 - len(self._partial)]
                if piece.endswith(b"\n"):
                    line, self._partial = bytes(self._partial), bytearray()
                    yield line
        if to_the_end and self._partial:
            line, self._partial = bytes(self._partial), bytearray()
            yield line

    def has_printed(self, text: str) -> bool:
        """Anywhere in stdout, however long that is."""
        path = self.folder / "stdout"
        if not (path.exists() and path.stat().st_size):
            return False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as output:
            return output.find(text.encode()) >= 0

    def tail(self, name: str, size: int) -> str:
        """The last `size` bytes of one of the folder's files, after a note if earlier ones are left out."""
        try:
            with (self.folder / name).open("rb") as file:
                skipped = file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
                text = file.read().decode(errors="replace")
        except FileNotFoundError:
            return ""
        return f"[{skipped} earlier bytes are not shown]\n{text}" if skipped else text
