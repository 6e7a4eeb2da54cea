"""Starts a program with all that the config and the machine say about its sandbox."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from shlex import quote

from pydantic import ByteSize

from orchestrator.config.gates import Gate
from orchestrator.config.sandbox import Service
from orchestrator.config.settings import Config
from orchestrator.domain.text import without_colour
from orchestrator.execution.command_result import KEPT_OUTPUT_BYTES, CommandResult
from orchestrator.project.secrets import Secrets
from orchestrator.project.service import service
from orchestrator.sandbox.backend import Access, Sandbox, StepFolders, environment
from orchestrator.sandbox.index_cache import known_indexes
from orchestrator.sandbox.indexes import Indexes
from orchestrator.sandbox.network import NetworkAccess, proxy_variables, with_own_port
from orchestrator.sandbox.runs import Run, RunResult, RunSecrets, RunSpec
from orchestrator.sandbox.services import with_services
from orchestrator.workspace.files import write_beneath

_WAIT_FOR_ROOM_SECONDS = 600


@dataclass(frozen=True)
class Program:
    argv: Sequence[str]
    access: Access
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: str = ""
    final_events: Sequence[str] = ()
    holding: Sequence[int] = ()
    network_access: NetworkAccess = field(default_factory=NetworkAccess)
    timeout: float | None = None
    """In place of both of the usual limits on time."""
    is_paid: bool = False
    unset: Sequence[str] = ()
    """Variables of `sandbox.env` that it does not get."""

    @classmethod
    def shell(cls, command: str, folders: StepFolders) -> "Program":
        """A gate or the setup: it may download packages, and gets no credential."""
        argv = ["/bin/sh", "-c", f"exec 2>&1; {command}"]
        return cls(argv, Access(folders, writable=True), {"CI": "true"}, network_access=NetworkAccess(packages=True))

    @classmethod
    def gate(cls, gate: Gate, command: str, folders: StepFolders, services: Sequence[Service] = ()) -> "Program":
        program = cls.shell(f"cd {quote(f'./{gate.cwd}')} || exit 127; {command}" if gate.cwd else command, folders)
        return replace(program, argv=with_services(program.argv, services, are_needed=True), timeout=gate.timeout)


@service
class ProgramLauncher:
    config: Config
    sandbox: Sandbox
    all_state: Path
    """The folder that holds every repository's state."""
    forge_tokens: Callable[[], Sequence[str]] = tuple
    """Those from `gh` or a command, which are in no variable."""

    @cached_property
    def secrets(self) -> Secrets:
        return self.secrets_now()

    def secrets_now(self) -> Secrets:
        """A run may have renewed a login."""
        return Secrets.known(self.config, *self.forge_tokens())

    @property
    def withheld(self) -> list[str]:
        """The variables of `sandbox.env` that hold a credential, and so stay outside."""
        return [name for name in self.config.sandbox.env if self.secrets.is_credential(os.environ.get(name, ""))]

    def start(self, run: Run, program: Program) -> None:
        config, folders, allowed = self.config, program.access.folders, program.network_access
        indexes = known_indexes(self.all_state) if allowed.packages else Indexes()
        for name, content in indexes.home_files.items():
            write_beneath(folders.home, name, content)
        network = allowed.network(config.sandbox.hosts, indexes) if self.sandbox.confines else None
        if network and self.sandbox.shares_loopback:
            network = with_own_port(network)
        spec = RunSpec(
            argv=tuple(self.sandbox.wrap(program.argv, replace(program.access, readable=indexes.folders))),
            cwd=str(folders.checkout),
            timeout=program.timeout or config.limits.step_timeout,
            stall_timeout=program.timeout or config.limits.stall_timeout,
            final_events=tuple(program.final_events),
            max_output=config.limits.step_output,
            wait_for_room=_WAIT_FOR_ROOM_SECONDS if program.is_paid else 0,
            handle=self.sandbox.handle,
            network=network,
            memory=config.sandbox.memory,
            processes=config.sandbox.processes,
            home=str(folders.home),
            login=allowed.login,
        )
        passed = [name for name in config.sandbox.env if name not in (*self.withheld, *program.unset)]
        extra = {**indexes.variables, **(proxy_variables(network) if network else {}), **program.env}
        env = environment(self.sandbox.inside(folders), passed, extra)
        tokens = list(allowed.servers.values())
        private = RunSecrets(env=env, key=allowed.key, tokens=tokens, secrets=self.secrets.spellings)
        run.start(spec, private, program.stdin, program.holding)

    def overrun(self, result: RunResult) -> str | None:
        """Which of the runner's limits ended the program, if one did."""
        limits, sandbox = self.config.limits, self.config.sandbox
        return {
            "timeout": f"it was still running after {limits.step_timeout:g} s (limits.step_timeout).",
            "stalled": f"it printed nothing for {limits.stall_timeout:g} s (limits.stall_timeout).",
            "flooded": f"it printed more than {limits.step_output.human_readable()} (limits.step_output).",
            "memory": f"it used over {ByteSize(sandbox.memory or 0).human_readable()} of memory (sandbox.memory).",
            "processes": f"it had over {sandbox.processes} processes and threads (sandbox.processes).",
        }.get(result.ending)

    def command_result(self, run: Run, result: RunResult, timeout: float | None = None) -> CommandResult:
        output = run.tail("stdout", KEPT_OUTPUT_BYTES) + run.tail("stderr", 4096) + result.error
        overrun = self.overrun(result)
        if timeout and result.ending in ("timeout", "stalled"):
            overrun = f"it was still running after {timeout:g} s (the gate's timeout)."
        return CommandResult(result.exit_code, without_colour(output), overrun, run.refusals(), result.seconds)
