"""Decides which steps start now. `run` and `serve` differ only in which tasks it is given."""

from collections.abc import Callable, Collection
from contextlib import suppress

from orchestrator.config.settings import AgentConfig, Config
from orchestrator.core import auto_merge, merge_queue, red_base, start_order
from orchestrator.core.state_machine import Stale
from orchestrator.domain.errors import SetupError
from orchestrator.domain.events import BaseMoved, Delayed, FixesBlocked, OverlapEnded, Started
from orchestrator.domain.landing import QueuePosition
from orchestrator.domain.steps import ImplementStep, MergeStep, ProbeStep, Step, VetoStep
from orchestrator.domain.subjects import Subject, SubjectId
from orchestrator.domain.tasks import Task
from orchestrator.domain.waiting import Delay
from orchestrator.machine.slots import ASK_AGAIN_SECONDS
from orchestrator.project.limits import PAUSED, Limits, Wait
from orchestrator.steps.kinds import kind_of
from orchestrator.supervisor.base_tips import BaseTips
from orchestrator.supervisor.job import Job, StepKey
from orchestrator.supervisor.overlap_waits import OverlapWaits
from orchestrator.supervisor.placer import Candidate, Placer
from orchestrator.supervisor.postponed import PostponedSteps, Postponement
from orchestrator.supervisor.shared_slots import SharedSlots
from orchestrator.views.landing import queue_wait

_STEPS_PER_TASK = 8
"""Or as many as it has reviewers, if that is more."""
_UNPAID_AT_ONCE = 16
"""They take no slot, but each has open files, and a restart may find a thousand due."""
_FRONT_OF_QUEUE = 100
"""A delay that comes and goes is recorded for only this many queued tasks. Each record is an event in the store."""
_RECORDS_PER_TICK = 100
"""So that a pause of a long queue keeps no clean-up or signal waiting."""
_RETRY_CLAIM_SECONDS = 1.0
_PROBE = Step(key="", work=ProbeStep())
_FIRST_STEP = Step(key="", work=ImplementStep())
"""Stands for the step that a queued task would be given."""
PATIENCE_SECONDS = 20
"""A command waits out trouble with the forge only if the next try is this near."""


def every_step(step: Step) -> bool:
    return True


class Scheduler:
    """Not thread-safe: one caller alternates `ended` and `tick`."""

    def __init__(
        self, placer: Placer, only: SubjectId | None = None, wanted: Callable[[Step], bool] = every_step
    ) -> None:
        """With `only`, it serves a command that somebody is watching, and not a daemon."""
        self.project, self._placer, self._only, self._wanted = placer.project, placer, only, wanted
        self.unattended = only is None
        self.running: dict[StepKey, Job] = {}
        self.unwanted: set[StepKey] = set()
        """Those of `running` that must be stopped."""
        self.next_tick: float | None = None
        """When something falls due by the clock alone."""
        self.has_timers = False
        """Whether a step waits only for its time, or for another process to let go of its task."""
        self._subjects: dict[SubjectId, tuple[int, Subject]] = {}
        self._queued_ahead = self._recorded = 0
        self._postponed = PostponedSteps()
        self._bases = BaseTips(self.project, placer.destinations)
        self._overlaps = OverlapWaits(self.project.store.listing)
        self._machine_slots = SharedSlots(self.project, is_watched=not self.unattended)
        self._config: Config | None = None
        self._positions: dict[int, QueuePosition] | None = None
        """The merge queue, once this tick has needed it."""
        self._writers: dict[str, AgentConfig] = {}
        """The agent that would begin a task of each role, as of this tick."""

    @property
    def is_idle(self) -> bool:
        """Nothing runs, nothing only waits for another repository's slot, and no delay is left to record."""
        return not (self.running or self._machine_slots.is_waiting) and self._recorded < _RECORDS_PER_TICK

    def ended(self, key: StepKey, postponement: Postponement | None) -> None:
        del self.running[key]
        if postponement:
            self._postponed.add(key, postponement)

    def tick(self) -> None:
        """Add to `running` the steps that should start, and record why others wait."""
        self.next_tick, self.has_timers = None, False
        self._queued_ahead = self._recorded = 0
        self._writers.clear()
        self._positions = None
        self._overlaps = OverlapWaits(self.project.store.listing)
        self.unwanted = self._placer.renew(self.running)
        if not self._placer.is_in_charge():
            return
        limits, subjects = self._placer.limits(unattended=self.unattended), self._load()
        pending = {(subject.id, step.key) for subject in subjects for step in subject.pending}
        self._postponed.prune(pending, self.running, limits)
        dropped = self.running.keys() - pending
        self.unwanted |= dropped
        still_stopping = {subject_id for subject_id, _ in dropped}
        self._machine_slots.start_pass(s.id for s in subjects if any(step.is_paid for step in s.pending))
        for subject in sorted(subjects, key=self._rank):
            if subject.id not in still_stopping:
                with suppress(Stale):  # An operator got in first, and their command brings another tick.
                    self._consider(subject, limits)
            if subject.id in self._placer.claimed:  # At once, or a long queue would use up the open files.
                self._release_idle([subject.id])
        self._machine_slots.end_pass(job.subject.id for job in self.running.values() if job.step.is_paid)
        self._release_idle(self._placer.claimed)

    def let_go(self) -> None:
        """Of the subjects with no step running, and so of their slots. It needs no store, which may be what fails."""
        self._machine_slots.forget_others(subject_id for subject_id, _ in self.running)
        self._release_idle(self._placer.claimed)

    def _release_idle(self, subject_ids: Collection[SubjectId]) -> None:
        """A command keeps its subject until it ends."""
        if self.unattended:
            self._placer.release(set(subject_ids) - {subject_id for subject_id, _ in self.running})

    def _load(self) -> list[Subject]:
        """Those that have work. Only one that has changed is read again."""
        known, store = self._subjects, self.project.store
        versions: list[tuple[SubjectId, int | None]]
        versions = (
            [*store.with_work().items()] if self._only is None else [(self._only, store.work_version(self._only))]
        )
        self._subjects = {
            key: known[key] if key in known and known[key][0] == version else (version, store.subject(key))
            for key, version in versions
            if version is not None
        }
        return [subject for _, subject in self._subjects.values()]

    def _rank(self, subject: Subject) -> tuple[float, bool, bool, int, int]:
        """First those whose agents may be running already, then those begun, then by priority and age."""
        jobs = (Job(subject, step) for step in subject.pending)
        may_be_running = any(job.key in self.running or self._placer.has_begun(job) for job in jobs)
        priority = subject.priority if isinstance(subject, Task) else 0
        return (
            self._postponed.refused_at(subject.id),
            not may_be_running,
            not subject.pending,
            *start_order.rank(start_order.Place(subject.number, priority)),
        )

    def _consider(self, subject: Subject, limits: Limits) -> None:
        if isinstance(subject, Task) and subject.phase == "queued":
            if not self._may_begin(subject, limits):
                return
            config = self._config_of(subject, limits) if subject.base_is_chosen else limits.config
            started = Started(
                with_planner=config.planner is not None, with_tester=config.has_tester, after=subject.after
            )
            subject = self.project.advance(subject.id, started)
        elif isinstance(subject, Task) and subject.waits_for_overlap:
            if not self._is_clear_of_overlap(subject, limits):
                return
            subject = self.project.advance(subject.id, OverlapEnded())
            self._overlaps.planned.add(subject)
        elif isinstance(subject, Task):
            subject = self._notice_new_base(subject, limits)
        ready: list[Job] = []
        delays: list[Delay] = []
        for job in (Job(subject, step) for step in subject.pending):
            if job.key in self.running or not self._wanted(job.step):
                continue
            if job.step.not_before > limits.now:
                self._tick_by(job.step.not_before, is_brief=True)
                delays += filter(None, [self._stops_veto(job, limits)])
            elif delay := self._delay_of(self._wait_for(job, limits)):
                delays.append(delay)
            elif not self._waits_its_turn(job):
                ready.append(job)
        # A wait for the key lasts through each new try, or the operator would be notified of it every time.
        if delays or subject.waiting_for != "signing":
            self._record(subject, next(iter(delays), None), limits)
        for job in ready:
            candidate = self._candidate(job, limits)
            if self._has_room(job, limits) and self._placer.has_room(candidate) and self._claim_to_run(job, limits):
                self._placer.place(candidate)
                self._postponed.steps.pop(job.key, None)
                self.running[job.key] = job

    def _config_of(self, task: Task, limits: Limits) -> Config:
        with suppress(SetupError):  # The task's next step reports a base whose own config is broken.
            return self.project.config_for(task.base_branch)
        return limits.config

    def _stops_veto(self, job: Job, limits: Limits) -> Delay | None:
        """What will keep an open veto window from ending in a merge. Recorded now, it keeps views truthful."""
        if not (isinstance(job.subject, Task) and isinstance(job.step.work, VetoStep)):
            return None
        config = self._config_of(job.subject, limits)
        reason = auto_merge.stopped_by_config(
            job.subject, still_automatic=config.merge.policy == "auto", requires_evidence=config.evidence.required
        )
        if reason:
            return Delay(waiting_for="veto", reason=reason)
        delay = self._delay_of(limits.stops_all_work)
        return delay and auto_merge.passing_delay(delay)

    def _is_clear_of_overlap(self, task: Task, limits: Limits) -> bool:
        """Claim a task that need wait no longer, or else record which one is in its way."""
        if limits.config.limits.wait_for_overlap and (delay := self._overlaps.delay(task)):
            self._record(task, delay, limits)
            return False
        return self._claim(task, limits)

    def _notice_new_base(self, task: Task, limits: Limits) -> Task:
        if task.red_base and not task.pending and self._wanted(_PROBE):
            tip = self._bases.tip(task, limits.now)
            if tip and tip != task.red_base.commit and self._claim(task, limits):
                return self.project.advance(task.id, BaseMoved(commit=tip))
            others = (other for _, other in self._subjects.values() if isinstance(other, Task))
            if (other := red_base.other_blocked_fix(task, others)) and self._claim(task, limits):
                return self.project.advance(task.id, FixesBlocked(other=other.id))
        return task

    def _may_begin(self, task: Task, limits: Limits) -> bool:
        """Claim a queued task, or else record why it waits. One that was split into parts runs no agent itself."""
        task, delay = self.project.dependencies.check(task)
        if delay:
            self._record(task, delay, limits)
            return False
        first = Candidate(Job(task, _FIRST_STEP), limits)
        wait = None if task.parts else self._placer.wait_for(first) or self._wait_to_begin(task, limits)
        delay = self._delay_of(wait)
        has_room = not wait and self._has_slot(task, limits) and (task.parts or self._placer.has_room(first))
        if has_room and self._claim_to_run(first.job, limits):
            return True
        self._queued_ahead += 1
        only_waits_its_turn = wait and wait.comes_and_goes and self._queued_ahead > _FRONT_OF_QUEUE
        self._record(task, None if only_waits_its_turn else delay, limits)
        return False

    def _wait_to_begin(self, task: Task, limits: Limits) -> Wait | None:
        if task.role not in self._writers:
            self._notice_new_config(limits)
            self._writers[task.role] = self._placer.with_agents(limits.config).writer(task.role)
        agent, postponed = self._writers[task.role], self._postponed
        if isinstance(choice := limits.choose(agent), Wait):
            return choice
        return limits.backlog or postponed.wait_to_begin(limits) or postponed.wait_for_agent(task.id, agent, limits)

    def _wait_for(self, job: Job, limits: Limits) -> Wait | None:
        if job.key in self._postponed.steps:
            self._notice_new_config(limits)
        if wait := self._placer.wait_for(self._candidate(job, limits)):
            return wait
        if trouble := self._postponed.trouble(job.key, limits.now):
            if trouble.kind == "signing":
                return Wait(Delay(waiting_for="signing", reason=trouble.message), trouble.retry_at)
            is_brief = trouble.kind != "auth" and trouble.retry_at < limits.now + PATIENCE_SECONDS
            return Wait(Delay(waiting_for="forge", reason=trouble.message), trouble.retry_at, is_brief=is_brief)
        if isinstance(job.subject, Task) and isinstance(job.step.work, MergeStep):
            return self._wait_to_merge(job.subject, limits)
        if kind_of(job.step).runs_while_paused:
            return None
        if (postponement := self._postponed.steps.get(job.key)) is None:
            # One that has begun may have an agent to collect, and that costs nothing.
            return None if self._placer.has_begun(job) else limits.stops_all_work
        if postponement.agent is None:
            return limits.stops_all_work
        return self._postponed.wait_for_agent(job.subject.id, postponement.agent, limits)

    def _wait_to_merge(self, task: Task, limits: Limits) -> Wait | None:
        """A low disk stops no merge, and nothing stops one that has begun."""
        if task.merge_has_begun:
            return None
        if (pause := limits.pauses.get(None)) and merge_queue.is_stopped_by(pause, task, unattended=self.unattended):
            return PAUSED
        position = self._position_of(task)
        if position and position.is_held_up and (self.unattended or task.waiting_conflicts):
            return Wait(Delay(waiting_for="merge", reason=queue_wait(task)))
        return None

    def _waits_its_turn(self, job: Job) -> bool:
        """A command has already taken the merges ahead of its own as far as they go, so only a daemon waits."""
        position = self._position_of(job.subject) if self.unattended and isinstance(job.step.work, MergeStep) else None
        return bool(position and position.waits_for)

    def _position_of(self, subject: Subject) -> QueuePosition | None:
        if self._positions is None:
            self._positions = self.project.store.merge_queue.positions()
        return self._positions.get(subject.number)

    def _candidate(self, job: Job, limits: Limits) -> Candidate:
        postponement = self._postponed.steps.get(job.key)
        return Candidate(job, limits, postponement.agent if postponement else None)

    def _notice_new_config(self, limits: Limits) -> None:
        """It may give the postponed steps' roles to other harnesses, so they are tried again."""
        if self._config is not None and self._config is not limits.config:
            self._postponed.steps.clear()
        self._config = limits.config

    def _has_slot(self, subject: Subject, limits: Limits) -> bool:
        busy = {job.subject.id for job in self.running.values() if job.step.is_paid}
        return subject.id in busy or len(busy) < limits.config.limits.parallel

    def _has_room(self, job: Job, limits: Limits) -> bool:
        others, kind = self.running.values(), kind_of(job.step)
        if (most := kind.max_at_once(limits, job.subject)) is not None:
            return sum(kind_of(other.step) is kind for other in others) < most
        if not job.step.is_paid:
            return sum(not other.step.is_paid for other in others) < _UNPAID_AT_ONCE
        own = sum(other.subject.id == job.subject.id for other in others)
        return self._has_slot(job.subject, limits) and own < max(_STEPS_PER_TASK, len(job.subject.rules.reviewers))

    def _claim_to_run(self, job: Job, limits: Limits) -> bool:
        """A paid step also needs one of the machine's slots."""
        most = limits.machine_slots if job.step.is_paid else None
        if most is None:
            return self._claim(job.subject, limits)
        slots, has_begun = self._machine_slots, self._placer.has_begun(job)
        if not (slots.is_worth_asking(job.subject, has_begun) and self._claim(job.subject, limits)):
            return False
        if not (has_slot := slots.take(job.subject, most)):
            self._tick_by(limits.now + ASK_AGAIN_SECONDS, is_brief=True)
        return has_slot

    def _claim(self, subject: Subject, limits: Limits) -> bool:
        if not (claimed := self._placer.claim(subject.id)):
            self._tick_by(limits.now + _RETRY_CLAIM_SECONDS, is_brief=True)
        return claimed

    def _record(self, subject: Subject, delay: Delay | None, limits: Limits) -> None:
        if delay == subject.delay or (isinstance(subject, Task) and (subject.is_closed or subject.escalation)):
            return
        if self._recorded >= _RECORDS_PER_TICK:
            self._tick_by(limits.now)
        elif self._claim(subject, limits):
            self._recorded += 1
            self.project.recorder.advance(subject.id, Delayed(delay=delay))

    def _delay_of(self, wait: Wait | None) -> Delay | None:
        if wait and wait.until:
            self._tick_by(wait.until, is_brief=wait.is_brief)
        return wait.delay if wait else None

    def _tick_by(self, moment: float, *, is_brief: bool = False) -> None:
        self.next_tick = min(moment, self.next_tick or moment)
        self.has_timers = self.has_timers or is_brief
