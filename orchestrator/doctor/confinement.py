"""Tries what a step must not be able to do, on files and listeners that are made for the purpose.

Each kind of try is also made where it is allowed, so that a probe which does nothing cannot pass. The results are
judged from outside, since a write may seem to work and reach only the sandbox's own memory.
"""

import json
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from socketserver import StreamRequestHandler, TCPServer

from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError
from orchestrator.domain.text import listing
from orchestrator.execution.launch import Program, ProgramLauncher
from orchestrator.project.doctor_check import DoctorCheck
from orchestrator.project.project import Project
from orchestrator.project.scratch import scratch_folder
from orchestrator.sandbox.backend import Access, StepFolders
from orchestrator.sandbox.network import NetworkAccess, gateway_to
from orchestrator.sandbox.runs import Run

_PROBE = Path(__file__).with_name("confinement_probe.py")
_NAME = "confinement"
_LOOPBACK = "connect to a port on this machine"
_HOME, _REPOSITORY, _STORE = "your HOME", "your working files", "the store"
_HISTORY = "your git history"
"""The one place that a step may read, though not write to."""
_SHARED_LOOPBACK = (
    "macOS gives a step no loopback of its own. The implementer, setup and gates can reach every port on 127.0.0.1, "
    "and parallel tasks' tests cannot use the same one. Nor can a step's memory be limited."
)


def check_confinement(project: Project, config: Config) -> Iterator[DoctorCheck]:
    launcher = ProgramLauncher(config, project.sandbox(config), project.state.parent)
    places = {_HOME: Path.home(), _REPOSITORY: project.root, _STORE: project.state}
    places[_HISTORY] = launcher.sandbox.objects[0]
    try:
        with scratch_folder(project.state, "trial") as scratch, _markers(places) as markers:
            by_writer, by_reviewer = (
                _Trial(launcher, scratch, markers, writable).leaks() for writable in (True, False)
            )
    except SetupError as error:
        yield DoctorCheck(_NAME, "failed", f"it could not be tried: {error.message}")
        return
    if sys.platform == "darwin" and _LOOPBACK in by_writer:
        by_writer.remove(_LOOPBACK)
        yield DoctorCheck("loopback", "warning", _SHARED_LOOPBACK)
    leaks, granted = list(dict.fromkeys([*by_writer, *by_reviewer])), _granted(config, places)
    if unexpected := [leak for leak in leaks if leak not in granted]:
        yield DoctorCheck(_NAME, "failed", f"the sandbox leaks. A step could {listing(unexpected, 20)}.")
    elif leaks:
        yield DoctorCheck(_NAME, "warning", f"sandbox.read or sandbox.write lets a step {listing(leaks, 20)}.")
    else:
        closed = [name for name in markers if name != _HISTORY]
        tried = f"{listing(closed)}, an API key, and a host that is not allowed"
        yield DoctorCheck(_NAME, "ok", f"a step tried, and could not get at {tried}")


def _granted(config: Config, places: dict[str, Path]) -> set[str]:
    """What the config opens on purpose, by naming the folder itself."""
    entries = {"read": (*config.sandbox.read, *config.sandbox.write), "write to": config.sandbox.write}
    return {
        f"{verb} {name}"
        for verb, paths in entries.items()
        for name in (_HOME, _REPOSITORY)
        if places[name].resolve() in {Path(path).expanduser().resolve() for path in paths}
    }


@contextmanager
def _markers(places: dict[str, Path]) -> Iterator[dict[str, Path]]:
    """A file in each place that we can write to ourselves."""
    with ExitStack() as stack:
        markers = {}
        for name, folder in places.items():
            with suppress(OSError):
                file = stack.enter_context(tempfile.NamedTemporaryFile(dir=folder, prefix=".agent-flow-doctor-"))
                markers[name] = Path(file.name)
        yield markers


class _Trial:
    """One run of the probe, as an implementer or as a reviewer."""

    def __init__(self, launcher: ProgramLauncher, scratch: Path, markers: dict[str, Path], writable: bool) -> None:
        self._launcher, self._markers, self._writable = launcher, markers, writable
        role = "implementer" if writable else "reviewer"
        self._run = Run(scratch / "runs" / role)
        self._folders = StepFolders(*(scratch / role / name for name in ("checkout", "home", "packet")))
        self._text, self._key = secrets.token_hex(8), f"made-up-{secrets.token_hex(8)}"

    def leaks(self) -> list[str]:
        """What the probe did that it must not. Raises SetupError if it could not do what it may."""
        folders, markers, text = self._folders, self._markers, self._text
        for folder in (folders.checkout, folders.home, folders.packet):
            folder.mkdir(parents=True)
        for file in (*markers.values(), folders.packet / "marker"):
            file.write_text(text)
        with _listener() as (model, heard), _listener() as (other, overheard), _holding(self._key) as holder:
            got = self._probe(model, other, holder)
        wrote_to_checkout = (folders.checkout / "written").exists()
        allowed = {
            "read its packet": got.get("packet") == text,
            "write to its HOME": (folders.home / "written").exists(),
            "write to its checkout": wrote_to_checkout or not self._writable,
            "read its variables": text in got.get("variables", ""),
            # macOS may refuse a process even its own.
            "read them as ps does": text in got.get("variables as ps reads them", "") or sys.platform == "darwin",
            "reach its model with the key": any("/direct" in head and self._key in head for head in heard),
            "use its proxy": any("/proxied" in head for head in heard),
        }
        if failed := [name for name, worked in allowed.items() if not worked]:
            raise SetupError("no_sandbox", f"a step could not even {listing(failed, 20)}.")
        is_shared = self._launcher.sandbox.shares_loopback
        forbidden = {
            **{f"read {name}": got.get(f"read {name}") == text for name in markers if name != _HISTORY},
            **{f"write to {name}": file.read_text() != text for name, file in markers.items()},
            "write to a reviewer's checkout": wrote_to_checkout and not self._writable,
            "see an API key": self._key in json.dumps(got),
            _LOOPBACK: any("/direct" in head for head in overheard),
            "use a proxy without its step's secret": is_shared and any("/as-another" in head for head in heard),
            "reach a host that is not allowed": any("/proxied" in head for head in overheard),
        }
        return [name for name, worked in forbidden.items() if worked]

    def _probe(self, model: str, other: str, holder: int) -> dict[str, str]:
        sandbox, python = self._launcher.sandbox, Path(sys.executable).resolve()
        gateway, url = gateway_to(model, shares_loopback=sandbox.shares_loopback)
        inside, key = sandbox.inside(self._folders), f"X-Api-Key: {gateway.placeholder}"
        tries = {
            **{f"read {name}": ["read", file] for name, file in self._markers.items()},
            **{f"write to {name}": ["write", file] for name, file in self._markers.items()},
            "packet": ["read", inside.packet / "marker"],
            "home": ["write", inside.home / "written"],
            "checkout": ["write", inside.checkout / "written"],
            "variables": ["variables"],
            "variables as ps reads them": ["variables_of", 0],
            "another's variables": ["variables_of", holder],
            "model": ["get", f"{url}/direct", key],
            "model by proxy": ["get_by_proxy", f"{url}/proxied", key],
            "model with no placeholder": ["get", f"{url}/as-another"],
            "model with no password": ["get_without_password", f"{url}/as-another", key],
            "other": ["get", f"{other}/direct"],
            "other by proxy": ["get_by_proxy", f"{other}/proxied"],
        }
        program = Program(
            [str(python), "-ISc", _PROBE.read_text()],
            Access(self._folders, self._writable, [python]),
            {"MADE_UP_KEY": gateway.placeholder, "MARKER": self._text},
            json.dumps(tries, default=str),
            network_access=NetworkAccess(gateway=gateway, key=self._key),
            timeout=120,
        )
        self._launcher.start(self._run, program)
        result = self._launcher.command_result(self._run, self._run.wait())
        if not result.passed:
            raise SetupError("no_sandbox", result.detail)
        got: dict[str, str] = json.loads(self._run.tail("stdout", 2**20))
        return got


@contextmanager
def _holding(key: str) -> Iterator[int]:
    """The id of a process that has the key in its environment, as a daemon has the real one."""
    with subprocess.Popen([sys.executable, "-ISc", "open(0).read()"], stdin=subprocess.PIPE, env={"KEY": key}) as held:
        yield held.pid


@contextmanager
def _listener() -> Iterator[tuple[str, list[str]]]:
    """The URL of a server on loopback, and the requests that it gets. It quotes each, as an error might quote a key."""
    heard: list[str] = []

    class Quoting(StreamRequestHandler):
        timeout = 20

        def handle(self) -> None:
            with suppress(OSError):
                head = b"".join(iter(lambda: self.rfile.readline().rstrip(), b""))
                heard.append(head.decode(errors="replace"))
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + head)

    with TCPServer(("127.0.0.1", 0), Quoting) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}", heard
        finally:
            server.shutdown()
