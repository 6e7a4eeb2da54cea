"""Decides what to read from the forge, and when. While nothing happens, a poll is one or two requests."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from orchestrator import clock
from orchestrator.config.forge import ForgeConfig
from orchestrator.core.state_machine import Stale
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable, Refused, SetupError, StoreError
from orchestrator.domain.notifications import Notice
from orchestrator.domain.tasks import Task
from orchestrator.forge_sync import issues
from orchestrator.forge_sync.dequeue import dequeue_if_stopped
from orchestrator.forge_sync.inbound import PULL_IS_CURRENT, follow_ci, read_changes
from orchestrator.forge_sync.outbound import Posted, report
from orchestrator.forge_sync.permissions import Writers
from orchestrator.logs import log
from orchestrator.project.project import Project

_OVERLAP_SECONDS = 60
_SETTLE_SECONDS = 2
"""Forges keep time in whole seconds, so an issue can change again without changing a timestamp younger than this."""
_POLLS_PER_SWEEP = 8
"""A sweep reads one task in full and all labelled issues, in case something changed without a new timestamp."""
_POLLS_AFTER_REFUSAL = 10
_AFTER_REFUSAL_SECONDS = 30


@dataclass
class _WatchedTask:
    task: Task
    version: int
    dirty: bool = True
    """Its issue or pull request may have changed since it was last read."""
    synced_in: tuple[str, int] | None = None
    synced_at: float = 0.0
    checked_in_poll: int = 0
    review_stamp: object = None
    reported: int = 0
    posted: Posted = field(default_factory=dict)


class Poller:
    """All that it keeps is a cache: a new one reads everything once and goes on from there. Not thread-safe."""

    def __init__(self, project: Project, only: int | None = None) -> None:
        """With `only`, it syncs just that task and takes no issues."""
        self.project, self.only = project, only
        self.next_poll = 0.0
        self._trouble: str | None = None
        self._config: ForgeConfig | None = None
        self._reset()

    def _reset(self) -> None:
        self._watches: dict[int, _WatchedTask] = {}
        self._local: set[int] = set()
        self._stamps: dict[int, str] = {}
        self._considered: dict[int, str] = {}
        self._candidates: set[int] = set()
        self._since: float | None = None
        self._refusals: dict[str, tuple[int, str]] = {}
        self._retry_at_poll: dict[str, int] = {}
        """Both of these give the number of the poll from which a task or an issue is tried again."""
        self._polls = 0
        self.resume_at = 0.0

    @property
    def problem(self) -> str | None:
        return self._trouble or next((message for _, message in list(self._refusals.values())), None)

    def tick(self, *, hurried: bool = False) -> None:
        """Poll the forge if that is due. In any case, sync the tasks that have changed in the store."""
        config = self.project.config().forge
        if config != self._config:
            self._config, self._trouble, self.next_poll = config, None, 0.0
            self._reset()
        if config is None or clock.now() < self.resume_at:
            return
        try:
            self._load()
            if hurried or clock.now() >= self.next_poll:
                self.next_poll = clock.now() + config.poll
                self._poll(config)
                self._trouble, self.resume_at = None, 0.0
            self._sync_tasks()
            if self._candidates:
                self._take_issues(config)
                self._sync_tasks()
        except StoreError:
            raise
        except (ForgeUnavailable, SetupError) as error:
            retry_at = error.retry_at if isinstance(error, ForgeUnavailable) else 0.0
            if error.message != self._trouble:
                log.warning("trouble with the forge; nothing is lost", problem=error.message)
            self._trouble = error.message
            self.next_poll = self.resume_at = retry_at or clock.now() + max(config.poll, _AFTER_REFUSAL_SECONDS)
            needs_a_token = error.kind == "auth" if isinstance(error, ForgeUnavailable) else error.code == "no_token"
            if needs_a_token and self.only is None:
                self._ask_for_a_token(error.message)

    def _ask_for_a_token(self, problem: str) -> None:
        """Only a person can fix a token. The key makes this one notice a day, however often the daemon restarts."""
        key = f"forge/{clock.local_now():%Y-%m-%d}"
        self.project.store.outbox.post(Notice(key=key, kind="forge", at=clock.now(), problem=problem))

    def _load(self) -> None:
        store, known = self.project.store, self._watches
        versions = {n: v for n, v in store.open_versions().items() if self.only in (None, n)}
        for number in known.keys() - versions.keys():
            if issue := known.pop(number).task.source.issue:  # It may have been labelled anew.
                self._considered.pop(issue, None)
                self._candidates |= set() if self.only else {issue}
                self._recheck_dependants(issue)
            self._forget(f"task {number}")
        self._local &= versions.keys()
        for number, version in versions.items():
            if number in known and known[number].version != version:
                before, known[number].task, known[number].version = known[number].task, store.task(number), version
                if _dependencies(before) != _dependencies(known[number].task):
                    self._recheck_dependants(*before.source.depends_on, before.source.issue)
            elif number not in known and number not in self._local:
                if (task := store.task(number)).on_forge:
                    known[number] = _WatchedTask(task, version)
                    self._recheck_dependants(task.source.issue)
                else:
                    self._local.add(number)

    def _recheck_dependants(self, *numbers: int | None) -> None:
        for watch in self._watches.values():
            if awaited := watch.task.source.depends_on:
                watch.dirty |= any(number in awaited for number in numbers)

    def _poll(self, config: ForgeConfig) -> None:
        forge = self.project.forge()
        if self._polls % _POLLS_PER_SWEEP == 0:
            self._sweep(config)
        since = self._since or forge.client.clock - _OVERLAP_SECONDS
        before, issues = forge.client.clock, forge.changed(since)
        now, changed = forge.client.clock, {i.number for i in issues if self._stamps.get(i.number) != i.updated}
        self._stamps = {
            i.number: i.updated
            for i in issues
            if datetime.fromisoformat(i.updated).timestamp() + _SETTLE_SECONDS <= now
        }
        # Keep `since` as it is while nothing changes. A conditional request needs the same URL as the last.
        self._since = max(since, before - _OVERLAP_SECONDS) if issues else since
        self._polls += 1
        for watch in self._watches.values():
            source, pull = watch.task.source, watch.task.pull
            watch.dirty |= not changed.isdisjoint((source.issue, pull and pull.number, *source.depends_on))
        if self.only is None:
            self._candidates |= {i.number for i in issues if i.number in changed and i.has_label(config.label)}
        self._notice_reviews()
        # Resolving a thread or changing a rule moves no timestamp, so the merges that such things hold up take turns.
        if held_back := [watch for watch in self._watches.values() if watch.task.obstacle]:
            min(held_back, key=lambda watch: watch.synced_at).dirty = True

    def _notice_reviews(self) -> None:
        """GitHub does not promise that a review puts its pull request on the list of changes."""
        watches = {watch.task.pull.number: watch for watch in self._watches.values() if watch.task.pull}
        with suppress(ForgeRefused):  # One that has been deleted must not stop the poll. Sweeps still find reviews.
            for number, stamp in self.project.forge().review_stamps(sorted(watches)).items():
                watches[number].dirty |= stamp != watches[number].review_stamp
                watches[number].review_stamp = stamp

    def _sweep(self, config: ForgeConfig) -> None:
        labelled = self.project.forge().labelled(config.label)
        if self.only is None:
            self._considered = {i.number: i.updated for i in labelled if self._considered.get(i.number) == i.updated}
            self._candidates |= {issue.number for issue in labelled} - self._considered.keys()
        if self._watches:
            min(self._watches.values(), key=lambda watch: watch.synced_at).dirty = True

    def _take_issues(self, config: ForgeConfig) -> None:
        self._candidates -= {watch.task.source.issue for watch in self._watches.values()}
        due = {number for number in self._candidates if self._may_try(f"issue {number}")}
        if not due:
            return
        forge = self.project.forge()
        writers, labelled = Writers(forge), {issue.number: issue for issue in forge.labelled(config.label)}
        for number in sorted(due):
            if issue := labelled.get(number):
                if not self._attempt(f"issue {number}", partial(issues.take_labelled, self.project, issue, writers)):
                    continue
                self._considered[number] = issue.updated
            self._forget(f"issue {number}")
            self._candidates.discard(number)

    def _sync_tasks(self) -> None:
        self._load()
        for number, watch in sorted(self._watches.items()):
            if self._may_try(f"task {number}"):
                self._attempt(f"task {number}", partial(self._sync_task, watch))
        self._load()

    def _sync_task(self, watch: _WatchedTask) -> None:
        task = self.project.store.task(watch.task.id) if watch.dirty else watch.task
        task = dequeue_if_stopped(self.project, task)
        if watch.dirty or watch.reported != watch.version:
            self.project.host.fetch_commits(task)
        # Comments made during a round are only acted on in these phases, so read them on entering one.
        has_arrived = task.phase in (*PULL_IS_CURRENT, "escalated") and watch.synced_in != (
            task.phase,
            task.steps_issued,
        )
        with suppress(Stale, Refused):  # Another process changed the task first. The next tick sees the result.
            if task.phase == "ci" and not (watch.dirty or has_arrived) and watch.checked_in_poll != self._polls:
                task = follow_ci(self.project, task)
                has_arrived = task.phase in PULL_IS_CURRENT and task.phase != "ci"
            watch.checked_in_poll = self._polls
            if (watch.dirty or has_arrived) and not (task.merge_has_begun or task.is_closed):
                watch.synced_at = clock.now()
                task = read_changes(self.project, task)
                watch.dirty, watch.synced_in = False, (task.phase, task.steps_issued)
        if (watch.reported != watch.version or task != watch.task) and not task.is_closed:
            report(self.project, task.id, watch.posted)
            watch.reported = watch.version

    def _may_try(self, name: str) -> bool:
        return self._polls >= max(self._refusals.get(name, (0,))[0], self._retry_at_poll.get(name, 0))

    def _attempt(self, name: str, work: Callable[[], None]) -> bool:
        """Returns whether the work succeeded. One issue that is locked or malformed must not hold up the others."""
        try:
            work()
        except StoreError:
            raise
        except ForgeUnavailable:
            # If it is only this one that the forge fails on, the others get their turn in the next poll.
            self._retry_at_poll[name] = self._polls + 2 * (name in self._retry_at_poll)
            raise
        except SetupError as error:
            log.warning("left for later", what=name, problem=error.message)
            problem = error.message
        except Exception as error:  # noqa: BLE001
            log.error("a look at the forge met a fault in agent-flow", what=name, traceback=traceback.format_exc())
            problem = f"this is a fault in agent-flow: {error!r}"
        else:
            self._forget(name)
            return True
        self._refusals[name] = (self._polls + _POLLS_AFTER_REFUSAL, f"{name}: {problem}")
        return False

    def _forget(self, name: str) -> None:
        self._refusals.pop(name, None)
        self._retry_at_poll.pop(name, None)


def _dependencies(task: Task) -> object:
    """When any of this changes, a circle of tasks that wait for each other may have closed or opened."""
    awaited = (*task.after, *task.source.depends_on)
    return (task.phase, awaited) if awaited and task.waits_to_start else None
