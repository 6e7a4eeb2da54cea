"""The part of the evidence step that finds the changed lines that no test notices."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial

from pydantic import TypeAdapter, ValidationError

from orchestrator.domain.changes import Change, Edit
from orchestrator.domain.evidence import Evidence
from orchestrator.evidence.lines import coverage
from orchestrator.evidence.lines.hunks import FileChange
from orchestrator.evidence.lines.nearest import nearest_tests
from orchestrator.evidence.lines.plan import Experiment, Plan, harmless_edits, is_code, is_prose, mutant, plan
from orchestrator.evidence.lines.reuse import Answers, still_true
from orchestrator.evidence.lines.tally import Answer, Tally
from orchestrator.execution.experiments import WHO, Experiments
from orchestrator.execution.gate_checkout import GateServices
from orchestrator.execution.mutant_judge import BudgetSpent, MutantJudge
from orchestrator.execution.programs import digest
from orchestrator.project.service import service
from orchestrator.threads import blocking
from orchestrator.workspace import diffs
from orchestrator.workspace.files import read_beneath
from orchestrator.workspace.git import GitError
from orchestrator.workspace.hunks import changed_runs

_ANSWERS = "experiments.json"
_TOO_LARGE = "some of the code is too large to take apart"
_LARGEST_REPORT = 32 * 2**20
_Lines = TypeAdapter(dict[str, set[int]])


@service
class UncheckedLinesSearch:
    """It keeps no state of its own on disk. After a restart it asks the same questions, and gets the same answers."""

    services: GateServices
    experiments: Experiments
    change: Change

    def note_coverage(self) -> None:
        """Call it before the first experiment, which would overwrite the gates' reports."""
        self.services.context.files.once("never-run", lambda: _Lines.dump_json(self._read_coverage()).decode())

    async def add_to(self, evidence: Evidence) -> Evidence:
        services = self.services
        planned = await blocking(lambda: plan(self._code))
        tally = Tally(planned)
        if not (planned.experiments and self.experiments.test_gates):
            gap = self.experiments.why_no_test_gate if planned.experiments else _TOO_LARGE if planned.unread else ""
            return await blocking(tally.add_to, evidence, gap)
        earlier = Answers.model_validate_json(await blocking(services.context.files.once, "earlier", self._earlier))
        for experiment in planned.experiments:
            if answer := earlier.by_key.get(experiment.key):
                tally.record(experiment, answer)
        judge, gap = await blocking(self._judge, planned), "the budget ran out"
        with suppress(BudgetSpent):
            if not all(map(tally.is_settled, planned.experiments)):
                code = (file.path for file in planned.files if self.experiments.kind_of(file.path) == "code")
                await judge.look_for_old_build(await blocking(list, code))
            await self._try_what_never_ran(planned, tally, judge)
            for experiment in planned.experiments:
                if not tally.is_settled(experiment):
                    tally.record(experiment, await self._answer(experiment, judge))
            gap = "" if planned.is_whole else _TOO_LARGE
        sure = {key: a for key, a in tally.answers.items() if a.outcome != "unknown" or not judge.has_been_in_doubt}
        answers = earlier.but(by_key=sure).model_dump_json()
        await blocking(services.artifacts.save, services.context.subject.id, _ANSWERS, answers)
        if judge.has_been_in_doubt:
            doubt = "a test gate fails on edits that change no behaviour, so it cannot say which lines are tested"
            gap = f"{gap}, and {doubt}" if gap else doubt
        if judge.is_flaky:
            await blocking(services.context.log, WHO, "notice", "the tests are flaky, so failures were repeated")
        return await blocking(tally.add_to, evidence, gap)

    async def _answer(self, experiment: Experiment, judge: MutantJudge) -> Answer:
        file = experiment.file
        for mutation in experiment.mutations:
            judge.charge()
            if (content := await blocking(mutant, file, mutation.splices)) is None:
                continue
            verdict = await judge.judge({file.path: content}, is_revert=experiment.is_revert)
            if verdict == "unnoticed" or (verdict == "noticed" and mutation.pins):
                return Answer(outcome=verdict, what=mutation.what, names=experiment.names)
            if verdict != "broken":
                break
        return Answer(outcome="unknown", names=experiment.names)

    async def _try_what_never_ran(self, planned: Plan, tally: Tally, judge: MutantJudge) -> None:
        """Code that never runs cannot hide another mutation's effect, so one run can answer for all of it."""
        never_run = _Lines.validate_json(self.services.context.files.result_of("never-run") or "{}")
        chosen = [each for each in coverage.never_run(planned, never_run) if not tally.is_settled(each)]
        if len(chosen) > 1 and await judge.all_pass(await blocking(coverage.all_at_once, chosen)):
            for experiment in chosen:
                what = "this broken, and the coverage report says that it never runs"
                tally.record(experiment, Answer(outcome="unnoticed", what=what, names=experiment.names))

    def _judge(self, planned: Plan) -> MutantJudge:
        git, head = self.services.private_git, self.change.head
        nearest = partial(
            nearest_tests, self._edits, git.entries(head), lambda path: (git.text(head, path) or "").encode()
        )
        budget = self.services.config.evidence.budget
        return MutantJudge(self.experiments, budget, harmless_edits(planned.files), nearest)

    @cached_property
    def _edits(self) -> Sequence[Edit]:
        return diffs.edits(self.services.private_git, self.change.base, self.change.head)

    @cached_property
    def _code(self) -> list[FileChange]:
        return self._read([edit for edit in self._edits if is_code(edit, self.experiments.kind_of)], self.change.base)

    def _read(self, edits: Sequence[Edit], since: str) -> list[FileChange]:
        git = self.services.private_git
        olds, news = git.entries(since), git.entries(self.change.head)
        pairs = [(olds.get(edit.old_path or edit.path), news.get(edit.path)) for edit in edits]
        blobs = [entry.blob for pair in pairs for entry in pair if entry and entry.mode.startswith("100")]
        contents = dict(zip(blobs, git.blobs(blobs), strict=True))
        risky = {file.path for file in self.change.classification.files if file.risky}
        return [
            FileChange(
                edit.path,
                contents.get(old.blob) if old else None,
                contents.get(new.blob, b"") if new else b"",
                changed_runs(edit.patch),
                is_risky=edit.path in risky,
            )
            for edit, (old, new) in zip(edits, pairs, strict=True)
        ]

    def _read_coverage(self) -> dict[str, set[int]]:
        for gate in self.experiments.test_gates:
            for path in coverage.report_paths(gate.run, gate.cwd):
                with suppress(OSError):
                    report = read_beneath(self.experiments.checkout.path, path, _LARGEST_REPORT)
                    sizes = {file.path: file.new_content.count(b"\n") + 1 for file in self._code}
                    if found := coverage.lines_never_run(report, sizes):
                        return found
        return {}

    def _earlier(self) -> str:
        """The last round's answers that still hold."""
        services, head = self.services, self.change.head
        setting = digest(self.experiments.baseline.name, self.experiments.test_gates)
        known: dict[str, Answer] = {}
        # On another machine of a fleet, the earlier commit may not be there.
        with suppress(ValidationError, GitError):
            earlier = Answers.model_validate_json(services.artifacts.read(services.context.subject.id, _ANSWERS) or "")
            edits = [edit for edit in diffs.edits(services.private_git, earlier.head, head) if not is_prose(edit.path)]
            is_all_text = not any(edit.binary or edit.link or edit.status == "renamed" for edit in edits)
            if earlier.setting == setting and is_all_text:
                known = still_true(earlier.by_key, self._read(edits, earlier.head), self._code)
        return Answers(head=head, setting=setting, by_key=known).model_dump_json()
