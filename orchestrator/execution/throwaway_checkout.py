"""Runs reviewers' scripts on a commit, each in a copy of one set-up checkout that is then thrown away."""

from dataclasses import replace

from orchestrator.config.gates import Gate
from orchestrator.domain.repro import Script, ScriptRun
from orchestrator.domain.text import one_line
from orchestrator.execution.command_result import CommandResult
from orchestrator.execution.gate_checkout import GateCheckout, GateServices
from orchestrator.execution.launch import Program
from orchestrator.execution.programs import digest
from orchestrator.sandbox.network import NO_NETWORK
from orchestrator.threads import blocking
from orchestrator.workspace.files import copy_folder, remove

WHO = "repro"
_KEPT_CHARACTERS = 2000
_KILLED = (124, 137, 143)
"""The exit codes of `timeout`, and of a shell whose program got SIGKILL or SIGTERM."""


class ThrowawayCheckout:
    """The setup runs as it does for the gates. A script then has no network, and sees nothing that another did."""

    def __init__(self, services: GateServices, head: str, base: str) -> None:
        self._services = services
        self._gates = GateCheckout(services, "repro", head, base)

    async def run(self, script: Script) -> ScriptRun:
        services, gates = self._services, self._gates
        failed_setup = await gates.failed_setup()
        services.checkouts.never_reuse(gates.checkout)
        if failed_setup:
            return ScriptRun(detail=f"it was not run: the setup failed with {one_line(failed_setup.detail, 300)}")
        limit = services.config.evidence.repro_timeout
        program = Program.gate(
            Gate(name=WHO, run="true"), script.run, gates.folders, services.config.workspace.services
        )
        program = replace(program, network_access=NO_NETWORK, timeout=limit)
        name = f"script-{digest(gates.name, script.run)}"
        result = await services.programs.run_command(WHO, name, program, self._start_afresh)
        if result.overrun:
            detail = result.overrun.replace("the gate's timeout", "evidence.repro_timeout").rstrip(".")
            return ScriptRun(detail=detail, output=result.output[-_KEPT_CHARACTERS:])
        return _judge(result, await blocking(self._has_printed, name, result, script.shows))

    def _start_afresh(self) -> None:
        """The copy takes the original's path, which a virtual environment, for one, holds."""
        folder = self._gates.checkout.folder
        original = folder.with_name(f"{folder.name}-original")
        if not original.exists():
            folder.rename(original)
        remove(folder)
        copy_folder(original, folder)

    def _has_printed(self, name: str, result: CommandResult, text: str) -> bool:
        """The result has only the end of a long output."""
        runs = (run for run in self._services.context.files.runs() if run.folder.name.startswith(name))
        return text.strip() in result.output or any(run.has_printed(text.strip()) for run in runs)


def _judge(result: CommandResult, has_printed: bool) -> ScriptRun:
    output, code = result.output[-_KEPT_CHARACTERS:], result.exit_code
    if code and has_printed:
        return ScriptRun(shows_defect=True, detail=f"it exited {code} and printed the text", output=output)
    if result.could_not_start:
        return ScriptRun(detail=f"it could not start: {one_line(result.output[-300:], 300)}", output=output)
    if code and (code < 0 or code in _KILLED):
        return ScriptRun(detail=f"it was killed, and exited {code}", output=output)
    detail = f"it exited {code} without printing the text" if code else "it exited 0"
    return ScriptRun(shows_defect=False, detail=detail, output=output)
