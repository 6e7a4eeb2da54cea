"""Runs a commit message through one of the base's hooks, in a sandboxed checkout of the base."""

from functools import cached_property, partial
from typing import NamedTuple

from orchestrator.execution.command_result import CommandResult
from orchestrator.execution.errors import StepFailure
from orchestrator.execution.gate_checkout import GateCheckout, GateServices
from orchestrator.execution.hook_call import IF_IT_CANNOT_RUN, HookCall, latest_message
from orchestrator.execution.programs import digest
from orchestrator.threads import blocking
from orchestrator.workspace.message_hooks import MessageHook
from orchestrator.workspace.repository import Identity

_WHO = "commit"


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
        result = await self._run(call := HookCall(hook, message, self._author))
        if result.passed:
            text = call.message_after(result)
            return CheckedMessage(f"{text}\n") if text else CheckedMessage(message, f"{hook.name} empties it.")
        if not call.seems_broken(result) or (not result.overrun and await self._takes_latest_message(hook)):
            return CheckedMessage(message, f"{hook.name} says: {call.complaint(result)}")
        problem = f"{hook.name} cannot run in the sandbox: {(failed_setup or result).detail}"
        if hook.is_installed:
            raise StepFailure.of("environment", f"{problem} {IF_IT_CANNOT_RUN}")
        await blocking(self._services.context.log, _WHO, "notice", f"the message is not checked, since {problem}")
        return CheckedMessage(message)

    async def _takes_latest_message(self, hook: MessageHook) -> bool:
        """If so it works, and what looked like a fault was only a warning."""
        latest = await blocking(latest_message, self._services.private_git, self._base)
        return (await self._run(HookCall(hook, latest, self._author))).passed

    async def _run(self, call: HookCall) -> CommandResult:
        folders, name = self._checkout.folders, f"{self._checkout.name}-{digest(call)}"
        write_files = partial(call.write_files, folders.checkout)
        return await self._services.programs.run_command(_WHO, name, call.program(folders), write_files)
