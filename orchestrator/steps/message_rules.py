"""Holds a task's commit message to the repository's rules: when the implementer proposes it, and when it lands."""

from collections.abc import Callable, Sequence

from orchestrator.core.rounds import current_panel
from orchestrator.domain.approvals import Approval
from orchestrator.domain.commit_messages import CommitMessage
from orchestrator.domain.reports import ImplementerReport
from orchestrator.domain.tasks import Task
from orchestrator.execution.errors import StepFailure
from orchestrator.execution.gate_checkout import GateServices
from orchestrator.execution.message_check import CheckedMessage, HookRunner
from orchestrator.project.committer import Committer
from orchestrator.steps.commit_message import message_from, with_approval, with_pull_number
from orchestrator.threads import NETWORK, blocking
from orchestrator.workspace.git import decode_name
from orchestrator.workspace.message_hooks import MessageHook, find_hooks
from orchestrator.workspace.private_git import PrivateGit

_STAND_IN_APPROVER = "The Operator <operator@example.com>"
_SUBJECTS_SHOWN = 15


class MessageRules:
    """With no `commit.subject` and no hook, it starts no program and makes no checkout."""

    def __init__(self, task: Task, committer: Committer, git: PrivateGit, services: Callable[[], GateServices]) -> None:
        self._task, self.committer, self._git, self._services = task, committer, git, services
        self._config = committer.config.commit
        self._runners: dict[str, HookRunner] = {}

    def hooks(self, base: str) -> list[MessageHook]:
        return find_hooks(self._git, base) if self._config.hook else []

    def recent_subjects(self, base: str) -> list[str]:
        log = self._git.cached_output("log", "--no-merges", "--format=%s", f"--max-count={_SUBJECTS_SHOWN}", base)
        return decode_name(log).splitlines()

    async def try_hooks(self, base: str) -> None:
        """Before the implementer is paid. Whatever they say of the message, they must be able to run."""
        await self._learn_author()
        hooks = await blocking(self.hooks, base)
        installed = [hook for hook in hooks if hook.is_installed]
        await self._through(installed, message_from(self._task, None).text + "\n", base)

    async def judge(self, report: ImplementerReport, base: str) -> CommitMessage:
        """The message that follows from the report, checked in each form that it will take."""
        task, committer, message = self._task, self.committer, message_from(self._task, report)
        await self._learn_author()
        hooks = await blocking(self.hooks, base)
        if not (self._config.subject or hooks):
            return message
        reviewers = [reviewer.name for reviewer in committer.config.reviewers]
        checked = await self._as_it_lands(message.text, _STAND_IN_APPROVER, reviewers, base)
        if committer.shows_history and not checked.problem:
            # The body only if it must be. Reviewers can read the log, and some must judge before they see any claims.
            for text in (message.subject, message.text):
                if not (checked := await self._check(f"{text}\n", base)).problem:
                    return message.but(on_branch=checked.text, added_by_hooks=checked.added)
        last_checked = task.commit_message and task.commit_message.on_branch
        return message.but(problem=checked.problem, on_branch=last_checked, added_by_hooks=checked.added)

    async def refuses_history(self, head: str, base: str) -> bool:
        """Whether a commit between the two breaks a rule. No hook has seen those that were made by hand."""
        if await blocking(self.committer.breaks_rules, head, base):
            return True
        if not (hooks := await blocking(self.hooks, base)):
            return False
        log = await blocking(self._git.git.records, "log", "-z", "--encoding=UTF-8", "--format=%B", head, f"^{base}")
        checked = self._task.commit_message and self._task.commit_message.on_branch
        for text in dict.fromkeys(record.decode(errors="replace") for record in log):
            if text != checked and (await self._through(hooks, text, base)).problem:
                return True
        return False

    async def to_land(self, approval: Approval, base: str) -> str:
        """Raises StepFailure if it is refused, and the task then waits for an approval with another."""
        task = self._task
        message = task.commit_message or message_from(task, task.claims)  # An older release stored none.
        reviewers = () if task.override else [assignment.reviewer for assignment in current_panel(task).assignments]
        await self._learn_author()
        checked = await self._as_it_lands(message.text, approval.by, reviewers, base)
        if checked.problem:
            advice = f"`agent-flow approve {task.id} -m …` gives it another."
            if await blocking(self.hooks, base):
                advice += " If no message can satisfy a hook here, set `hook = false` under [commit]."
            raise StepFailure.of("environment", f"The commit message is refused. {checked.problem}\n{advice}")
        return checked.text

    async def _learn_author(self) -> None:
        """On the network's pool, so that no later use has to ask the forge."""
        if self._task.on_forge:
            await NETWORK.run(lambda: self.committer.author)

    async def _as_it_lands(self, text: str, approver: str, reviewers: Sequence[str], base: str) -> CheckedMessage:
        """The number is left off if the rules refuse it. No repair could get round a rule for how a subject ends."""
        task = self._task
        for form in (with_pull_number(task, text), text) if task.on_forge else (text,):
            if not (checked := await self._check(with_approval(task, form, approver, reviewers), base)).problem:
                break
        return checked

    async def _check(self, text: str, base: str) -> CheckedMessage:
        hooks, text = await blocking(lambda: (self.hooks(base), self.committer.signed_off(text)))
        checked = await self._through(hooks, text, base)
        added = tuple(line for line in checked.text.split("\n") if line not in ("", *text.split("\n")))
        return CheckedMessage(checked.text, checked.problem or self._config.objection_to(checked.text), added)

    async def _through(self, hooks: list[MessageHook], text: str, base: str) -> CheckedMessage:
        checked = CheckedMessage(text)
        for hook in hooks:
            if base not in self._runners:
                self._runners[base] = await blocking(lambda: HookRunner(self._services(), base, self.committer.author))
            if (checked := await self._runners[base].run(hook, checked.text)).problem:
                break
        return checked
