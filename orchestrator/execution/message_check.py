"""Checks a commit message against `commit.subject`, and against the base's hooks in a sandboxed checkout of it."""

import re
from dataclasses import replace
from functools import cached_property
from shlex import quote
from typing import NamedTuple

from orchestrator.domain.text import one_line
from orchestrator.execution.command_result import CommandResult
from orchestrator.execution.errors import StepFailure
from orchestrator.execution.gate_checkout import GateCheckout, GateServices
from orchestrator.execution.launch import Program
from orchestrator.execution.programs import digest
from orchestrator.threads import blocking
from orchestrator.workspace.files import write_beneath
from orchestrator.workspace.message_hooks import MessageHook

_WHO = "commit"
_TIMEOUT_SECONDS = 300
_MESSAGE_FOLLOWS = "--- agent-flow: the message as the hook left it ---"
_NOT_INSTALLED = re.compile(
    r"Cannot find (module|package)|MODULE_NOT_FOUND|npx canceled due to missing|ModuleNotFoundError|: not found$",
    re.MULTILINE,
)


class CheckedMessage(NamedTuple):
    text: str
    """A hook may have rewritten it."""
    problem: str | None = None


class HookRunner:
    def __init__(self, services: GateServices, base: str) -> None:
        self._services, self._base = services, base

    @cached_property
    def _checkout(self) -> GateCheckout:
        return GateCheckout(self._services, f"message-{self._base[:12]}", self._base, self._base)

    async def run(self, hook: MessageHook, message: str) -> CheckedMessage:
        """Raises StepFailure if an installed hook cannot run at all. No other message would change that."""
        failed_setup = await self._checkout.failed_setup()
        result = await self._run(hook, message)
        if result.passed:
            text = result.output.partition(f"{_MESSAGE_FOLLOWS}\n")[2].strip()
            return CheckedMessage(f"{text}\n") if text else CheckedMessage(message, f"{hook.name} empties it.")
        if not (result.could_not_start or result.overrun or _NOT_INSTALLED.search(result.output)):
            return CheckedMessage(message, f"{hook.name} says: {_complaint(result, message)}")
        problem = f"{hook.name} cannot run in the sandbox: {(failed_setup or result).detail}"
        if hook.is_installed:
            advice = "Install what it needs in workspace.setup, or set `hook = false` under [commit]."
            raise StepFailure.of("environment", f"{problem} {advice}")
        await blocking(self._services.context.log, _WHO, "notice", f"the message is not checked, since {problem}")
        return CheckedMessage(message)

    async def _run(self, hook: MessageHook, message: str) -> CommandResult:
        folders = self._checkout.folders
        script = f"""
            set -- .git/COMMIT_EDITMSG .git/hooks/commit-msg
            export PATH="$PWD/node_modules/.bin:$PWD/.venv/bin:$PATH"
            ({hook.command}) && printf '\\n%s\\n' {quote(_MESSAGE_FOLLOWS)} && cat "$1"
        """
        program = replace(Program.shell(script, folders), timeout=_TIMEOUT_SECONDS)

        def write_files() -> None:
            write_beneath(folders.checkout, ".git/COMMIT_EDITMSG", message)
            write_beneath(folders.checkout, ".git/hooks/commit-msg", hook.script)

        name = f"{self._checkout.name}-{digest(hook, message)}"
        return await self._services.programs.run_command(_WHO, name, program, write_files)


def _complaint(result: CommandResult, message: str) -> str:
    """The end of what it printed, without the message, which commitlint repeats."""
    own = set(message.split("\n"))
    said = " ".join(line for line in result.output.split("\n") if line not in own)
    return one_line(said.strip()[-600:], 600) or f"nothing, and exits with {result.exit_code}."
