"""The implement step: prepare the checkout, run the implementer, and commit what it left."""

from contextlib import suppress

from orchestrator.config.settings import Config
from orchestrator.domain.changes import Change
from orchestrator.domain.commit_messages import CommitMessage
from orchestrator.domain.events import Implemented
from orchestrator.domain.findings import Finding
from orchestrator.domain.reports import ImplementerReport
from orchestrator.domain.steps import ImplementStep
from orchestrator.domain.tasks import Task
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.agent_run import AgentServices
from orchestrator.execution.context import StepContext
from orchestrator.execution.conversation import REPAIRS, Conversation
from orchestrator.execution.errors import AgentUnavailable, StepFailure
from orchestrator.execution.implementer_checkout import ImplementerCheckout, RoundStart
from orchestrator.execution.orphans import OtherSteps, stop_runs
from orchestrator.execution.prompts import render
from orchestrator.project.service import service
from orchestrator.review import schemas
from orchestrator.review.extraction import Malformed
from orchestrator.review.ledger import ranked
from orchestrator.review.replies import read_implementer
from orchestrator.review.verdict import unmet
from orchestrator.sandbox.backend import StepFolders
from orchestrator.steps.message_rules import MessageRules
from orchestrator.steps.packet import Packets, write_packet
from orchestrator.steps.round_start import RoundStarter
from orchestrator.steps.snapshot import Snapshots
from orchestrator.steps.workspace_setup import WorkspaceSetup
from orchestrator.threads import blocking, shielded
from orchestrator.views.documents import dump
from orchestrator.workspace.diffs import ChangeTooLarge
from orchestrator.workspace.merges import has_markers
from orchestrator.workspace.task_refs import RESCUE


@service
class Implement:
    context: StepContext
    task: Task
    work: ImplementStep
    config: Config
    other_steps: OtherSteps
    implementer: ImplementerCheckout
    starter: RoundStarter
    setup: WorkspaceSetup
    packets: Packets
    agents: AgentServices
    snapshots: Snapshots
    messages: MessageRules

    async def run(self) -> Implemented:
        async with self.context.on_stop(self._stop_and_rescue):
            try:
                return await self._implement()
            except ChangeTooLarge as error:
                # No such change is ever recorded, so nothing that shows or reviews one has to cope with it.
                await blocking(self._rescue)
                raise StepFailure.of("too_large", error.message) from None

    async def _implement(self) -> Implemented:
        await self.other_steps.stop()
        start = await self._prepare_checkout()
        if self.work.only_take_in and await blocking(self._needs_no_agent, start):
            return await self._take_in(start)
        if finished := await self._finished_work(start):
            return finished
        role, checkout = self.task.role, self.implementer.checkout
        folders = StepFolders(checkout.path, self.implementer.files.home, self.context.files.scratch / "packet")
        instructions = await blocking(self.packets.role_prompt, role)
        agent = Agent(
            role,
            role,
            self.config.writer(role),
            checkout,
            folders,
            instructions,
            schemas.plain("implementer"),
            base=start.base,
        )
        await blocking(self.context.log, role, "begins", f"working, on {agent.config.harness}")
        await self.setup.set_up(start, folders)
        await self.messages.try_hooks(start.base)
        report = await self._ask(agent, start)
        await self.setup.run_formatters(start, folders)
        return await self._commit_checkout(report, start)

    async def _commit_checkout(self, report: ImplementerReport, start: RoundStart) -> Implemented:
        message = await self.messages.judge(report, start.base)
        return await blocking(lambda: self._event(report, message, self.snapshots.of_checkout(message)))

    async def _prepare_checkout(self) -> RoundStart:
        if saved := self.context.files.result_of("start"):
            return RoundStart.model_validate_json(saved)
        in_checkout = await blocking(self.implementer.rescue)
        start = await self.starter.destination.pool.run(self.starter.find_start, in_checkout)

        def prepare() -> str:
            self.implementer.prepare(start)
            return start.model_dump_json()

        await blocking(self.context.files.once, "start", prepare)
        return start

    def _needs_no_agent(self, start: RoundStart) -> bool:
        """The operator may have settled a conflict with no markers by leaving the file alone. That is only flagged."""
        handover, git = self.task.handed_back, self.starter.private_git
        shown = handover.conflicts if handover else ()
        has_conflict = any(path not in shown or has_markers(git, start.commit, path) for path in start.conflicts)
        return bool(handover or self.task.claims) and not (has_conflict or start.unfinished)

    async def _take_in(self, start: RoundStart) -> Implemented:
        """The round is only for somebody else's commits or a newer base, and they merge cleanly. No agent runs."""
        report, left_out = await blocking(self._report_with_no_agent, start)
        message = await self.messages.judge(report, start.base)
        change = await blocking(self.snapshots.of_commit, start, start.commit, message)
        return await blocking(self._event, report, message, change.but(left_out=left_out))

    def _report_with_no_agent(self, start: RoundStart) -> tuple[ImplementerReport, tuple[str, ...]]:
        """With the files that stay left out."""
        task, left_out = self.task, tuple[str, ...]()
        if task.claims and not task.handed_back:
            what = f"what is new on {task.base_branch if task.catch_up else task.branch}"
            what = "the tester's tests" if task.to_take_in.adds_tests else what
            report, left_out = task.claims.but(disputes=None), task.current_change.left_out
        else:
            what = f"what {task.current_takeover.by} handed back"
            self._save(report := self.starter.report_of_handback(start.base, start.commit))
        self.context.log(task.role, "begins", f"taking in {what}")
        return report, left_out

    async def _finished_work(self, start: RoundStart) -> Implemented | None:
        """Work that was refused for its size needs no agent if it fits now. Otherwise one must make it smaller."""
        task = self.task
        if task.to_take_in.finished_in != task.round or start.conflicts or self.context.files.agent_run(1).started:
            return None
        for report in (await blocking(self.packets.artifact, f"implementer-r{task.round}.json")).values():
            with suppress(ChangeTooLarge):
                return await self._commit_checkout(ImplementerReport.model_validate_json(report), start)
        return None

    async def _ask(self, agent: Agent, start: RoundStart) -> ImplementerReport:
        findings = [finding for finding in ranked(self.task.findings) if finding.is_open]

        def read(reply: str, repairs: int) -> ImplementerReport:
            self._save(report := read_implementer(reply, [finding.id for finding in findings]))
            return report

        async def check(report: ImplementerReport, repairs: int) -> None:
            """The operator can replace a refused message when they approve, but not one that is in the history."""
            can_wait = repairs == REPAIRS or report.status == "needs_human"
            if can_wait and not self.messages.committer.shows_history:
                return
            if not (problem := (await self.messages.judge(report, start.base)).problem):
                return
            if await blocking(self._has_changes, start):
                raise Malformed(
                    f"The repository refuses the commit message, so give another `commit_message`. {problem}"
                )

        try:
            prompt = await blocking(self._prompt, agent, start, findings)
            return await Conversation(self.agents, agent).ask(prompt, read, check)
        except (StepFailure, AgentUnavailable):
            with shielded():
                await blocking(self._rescue)
            raise

    def _has_changes(self, start: RoundStart) -> bool:
        return self.implementer.snapshot().tree != self.starter.private_git.tree_of(start.base)

    def _prompt(self, agent: Agent, start: RoundStart, findings: list[Finding]) -> str:
        """It also writes the packet that the prompt refers to."""
        task, packets = self.task, self.packets
        packets.artifacts.save_review(task)
        files = [file.path for file in task.change.classification.files] if task.change else []
        failed = [gate for gate in task.gates if gate.outcome == "failed"]
        left_out = task.change.left_out if task.change else ()

        packet = packets.common(start.base, start.commit, files, findings, left_out=left_out)
        packet |= packets.diff(start.base, start.commit)
        if task.round > 1:
            packet |= packets.artifact(f"implementer-r{task.round - 1}.json")
        outputs = {}
        for gate in failed:
            for name, content in packets.artifact(gate.log or "").items():
                packet[name] = content
                outputs[gate.name] = (content if isinstance(content, str) else content.decode())[-3000:]
        write_packet(agent.folders.packet, packet)
        return render(
            "implementer",
            task=task,
            config=self.config,
            packet=self.agents.packet_path(agent),
            contents=packet,
            findings=findings,
            unmet=unmet(task.panel) if task.panel and task.panel.head == task.head else [],
            failed=failed,
            outputs=outputs,
            conflicts=start.conflicts,
            caught_up=len(start.parents) > 1 or bool(start.conflicts),
            left_out=left_out,
            subjects=self.messages.recent_subjects(start.base),
            hooks=[hook.name for hook in self.messages.hooks(start.base)],
            kept=[work for work in self.implementer.keeper.kept if task.may_lack(work)],
        )

    async def _stop_and_rescue(self) -> None:
        if self.context.files.agent_run(1).started:
            await stop_runs(self.context.files)
            await blocking(self._rescue)

    def _rescue(self) -> None:
        if (work := self.implementer.rescue()) and work.unfinished:
            notice = f"its unfinished work is kept, also at {self.implementer.refs.ref(RESCUE)}"
            self.context.log(self.task.role, "notice", notice)

    def _save(self, report: ImplementerReport) -> None:
        document = dump(report.model_dump(mode="json", exclude_none=True))
        self.packets.artifacts.save(self.task.id, f"implementer-r{self.task.round}.json", document)

    def _event(self, report: ImplementerReport, message: CommitMessage, change: Change) -> Implemented:
        pushed, rules = self.starter.destination.pushed_ci_edits(change), self.config.rules
        return Implemented(
            step=self.context.key,
            report=report,
            change=change,
            rules=rules,
            already_pushed=pushed,
            commit_message=message,
        )
