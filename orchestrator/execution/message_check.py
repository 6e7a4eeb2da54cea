"""Runs a commit message through one of the base's hooks, in a sandboxed checkout of the base."""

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
from orchestrator.workspace.repository import Identity

_WHO = "commit"
_TIMEOUT_SECONDS = 300
_MESSAGE_FOLLOWS = "--- agent-flow: the message as the hook left it ---"
_LACKS_SOMETHING = re.compile(
    r": (command )?not found$|([Cc]ommand|Executable) \S+ not found|is not a git command|No such file|cannot open"
    r"|Cannot find (module|package)|MODULE_NOT_FOUND|No module named|Can't locate|cannot load such file"
    r"|npx canceled due to missing|could not determine executable|node_modules state file|present in your lockfile"
    r"|Could not resolve host|unable to access|ENOTFOUND|ECONNREFUSED|Connection refused|Read-only file system",
    re.MULTILINE,
)
"""What shells, git, interpreters and package managers say of a missing program, file or network."""


class CheckedMessage(NamedTuple):
    text: str
    """A hook may have rewritten it."""
    problem: str | None = None
    added: tuple[str, ...] = ()
    """The lines that hooks have added or rewritten."""


class HookRunner:
    def __init__(self, services: GateServices, base: str, author: Identity) -> None:
        self._services, self._base, self._author = services, base, author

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
        if await self._is_refusal(hook, message, result):
            return CheckedMessage(message, f"{hook.name} says: {_complaint(result, message)}")
        problem = f"{hook.name} cannot run in the sandbox: {(failed_setup or result).detail}"
        if hook.is_installed:
            advice = "Install what it needs in workspace.setup, or set `hook = false` under [commit]."
            raise StepFailure.of("environment", f"{problem} {advice}")
        await blocking(self._services.context.log, _WHO, "notice", f"the message is not checked, since {problem}")
        return CheckedMessage(message)

    async def _is_refusal(self, hook: MessageHook, message: str, result: CommandResult) -> bool:
        """Whether it failed because of the message, and not because of what the sandbox lacks."""
        if result.could_not_start or result.overrun:
            return False
        said = result.output
        for line in filter(None, map(str.strip, message.split("\n"))):  # Hooks quote it, and it may be about an error.
            said = said.replace(line, "")
        if not _LACKS_SOMETHING.search(said):
            return True
        # That may have been only a warning. If it takes the base's latest message, it works.
        git = self._services.private_git
        latest = await blocking(git.cached_output, "log", "-1", "--no-merges", "--format=%B", self._base)
        return (await self._run(hook, latest.decode(errors="replace"))).passed

    async def _run(self, hook: MessageHook, message: str) -> CommandResult:
        folders, (name, email) = self._checkout.folders, self._author
        script = f"""
            set -- .git/COMMIT_EDITMSG
            git config user.name {quote(name)}; git config user.email {quote(email)}
            export PATH="$PWD/node_modules/.bin:$PWD/.venv/bin:$PATH"
            ({hook.command}) && printf '\\n%s\\n' {quote(_MESSAGE_FOLLOWS)} && cat "$1"
        """
        program = replace(Program.shell(script, folders), timeout=_TIMEOUT_SECONDS)

        def write_files() -> None:
            write_beneath(folders.checkout, ".git/COMMIT_EDITMSG", message)
            for path, content in hook.scripts:
                write_beneath(folders.checkout, path, content)

        run = f"{self._checkout.name}-{digest(hook, message, self._author)}"
        return await self._services.programs.run_command(_WHO, run, program, write_files)


def _complaint(result: CommandResult, message: str) -> str:
    """The end of what it printed, without the message, which commitlint repeats."""
    own = set(message.split("\n"))
    said = " ".join(line for line in result.output.split("\n") if line not in own)
    return one_line(said.strip()[-600:], 600) or f"nothing, and exits with {result.exit_code}."
