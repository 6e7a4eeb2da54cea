"""A commit in a checkout that no agent has been in, for gates to run on."""

import posixpath
import re
from functools import cached_property

from orchestrator.config.gates import Gate
from orchestrator.domain.changes import GateResult
from orchestrator.execution.command_result import CommandResult
from orchestrator.execution.context import Context
from orchestrator.execution.launch import Program
from orchestrator.execution.provisioning import Provisions, downloads
from orchestrator.execution.shell import digest, run_shell
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.populate import fill_large_files

WHO = "gates"


class GateCheckout:
    """It is checked out and set up when it is first needed."""

    def __init__(self, context: Context, name: str, commit: str, base: str) -> None:
        self.context, self.commit, self.base = context, commit, base
        # The config may have been edited since this step was first tried. Old results must not answer for new gates.
        self._surroundings = (context.config.workspace, context.config.sandbox)
        self.name = f"{name}-{digest(*self._surroundings, *context.config.gates)}"

    @cached_property
    def setup(self) -> CommandResult | None:
        self.checkout, self.places = self.context.fresh_checkout(self.name, self.commit, self.base, writable=True)
        self.context.once(f"furnished-{self.name}", self._furnish)
        command = self.context.config.workspace.setup
        if command is None:
            return None
        self.context.tell(WHO, "tool", f"setup: {command}")
        return run_shell(self.context, WHO, f"{self.name}-setup", Program.shell(command, self.places))

    def _furnish(self) -> None:
        Provisions(self.context.project.private_git, self.context.config).furnish(self.checkout, self.commit)
        downloads(self.context.project.state).copy_to(self.places.home)

    def _put_back(self, tree: str) -> None:
        self.checkout.reset(tree)
        fill_large_files(self.checkout, self.commit)

    def run(self, gate: Gate, *, again: bool = False) -> CommandResult:
        if self.setup and not self.setup.passed:
            return self.setup
        name = f"{self.name}-gate-{digest(gate.name)}"
        # A gate that edits files, as a formatter does, must not pass a later gate or its own second try.
        before = self.context.once(f"before-{self.name}", self.checkout.tracked_tree)
        program = Program.gate(gate, gate.run, self.places, self.context.config.workspace.services)
        return run_shell(self.context, WHO, f"{name}-again" if again else name, program, lambda: self._put_back(before))

    def is_red(self, gate: Gate, *, afresh: bool = False) -> bool:
        """Whether the gate fails here twice. It is tried once for each commit, by whichever task asks first."""
        context = self.context
        folder = posixpath.normpath(gate.cwd or ".")
        if folder != "." and not any(
            path.startswith(f"{folder}/") for path in context.project.private_git.entries(self.commit)
        ):
            return False  # The change brings what the gate tests.
        record = context.project.state / "base-gates" / self.commit / digest(*self._surroundings, gate)
        with context.holding(record.with_suffix(".lock")):
            if afresh or not record.exists():
                context.tell(WHO, "tool", f"{gate.name}: trying it on {self.commit[:12]}, without the change")
                ran = self.run(gate)
                is_green = ran.passed or (
                    not (ran.overrun or ran.could_not_start) and self.run(gate, again=True).passed
                )
                write_atomically(record, "green" if is_green else "red")
            return record.read_text() == "red"

    def failure(self, name: str, ran: CommandResult) -> GateResult:
        context = self.context
        stage = "merge-gate" if self.name.startswith("onto") else "gate"
        log = f"{stage}-r{context.task.round}-{re.sub(r'[ :+/]', '_', name)}.log"
        context.project.artifacts.save(context.task.id, log, ran.output)
        context.tell(WHO, "output", ran.output[-4000:])
        return GateResult(name=name, outcome="failed", detail=ran.detail, log=log)
