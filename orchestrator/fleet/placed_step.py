"""One step on one host of a fleet: fetch what it needs, run it while the lease holds, and share what it made."""

from contextlib import suppress

import anyio

from orchestrator.core.state_machine import Stale
from orchestrator.domain import events
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable, SetupError, StoreError
from orchestrator.domain.runs import Failure
from orchestrator.domain.tasks import Task
from orchestrator.execution.errors import AgentUnavailable, StepFailure
from orchestrator.execution.implementer_checkout import RoundStart
from orchestrator.execution.orphans import stop_runs
from orchestrator.fleet.destination import follow_base
from orchestrator.fleet.host import FleetHost
from orchestrator.fleet.outputs import read_outputs
from orchestrator.fleet.placements import Placement
from orchestrator.fleet.postponed import StoredPostponement
from orchestrator.project.step_files import StepFiles
from orchestrator.steps.kinds import kind_of
from orchestrator.steps.services import Services
from orchestrator.store.database import fenced
from orchestrator.supervisor.postponed import Postponement
from orchestrator.supervisor.run_step import do_work, run_step
from orchestrator.threads import NETWORK, Pool, blocking, shielded
from orchestrator.workspace.files import remove, write_atomically

_SHARING = Pool("sharing", 2)
"""For pushing what a step has made, which must not wait behind fetches."""
_LOST = Failure(kind="crash", message="its worker went silent, and another took the step over.")


async def abandon(step: StepFiles) -> None:
    """Stop what a step still runs here, and free its checkouts."""
    await stop_runs(step)
    await blocking(remove, step.scratch)


class PlacedStep:
    def __init__(self, services: Services, fleet: FleetHost, placement: Placement, *, follows_base: bool) -> None:
        """With `follows_base`, this clone is a worker's own, whose config and prompts keep up with the base."""
        self._services, self._fleet, self._placement, self._follows_base = services, fleet, placement, follows_base
        self._project, self._context = services.project, services.context
        self._kind = kind_of(placement.step)
        self._context.moves = placement.moves

    @property
    def _task(self) -> Task:
        return self._services.task

    async def run(self) -> Postponement | None:
        try:
            await self._forget_earlier_attempt()
            with fenced(self._placement.require):
                async with self._context.on_stop(self._share_after_stop):
                    postponement = await run_step(self._services, self._work)
        except anyio.get_cancelled_exc_class():
            # A step that is detached is not parked: its program runs on, and this site will rejoin it.
            await self._leave(StoredPostponement() if self._context.stops_programs else None)
            raise
        await self._leave(StoredPostponement.of(postponement))
        return postponement

    async def _leave(self, parked: StoredPostponement | None) -> None:
        fleet, placement = self._fleet, self._placement
        with shielded():
            await blocking(fleet.placements.leave, placement, parked.model_dump_json() if parked else None)
            if placement.key not in await blocking(fleet.placements.all, fleet.site):
                await abandon(self._context.files)
            await blocking(fleet.notify_workers)

    async def _forget_earlier_attempt(self) -> None:
        """If the step has been to another host since, what it did here was cut short, and its checkout may be gone."""
        files, moves = self._context.files, self._context.moves
        if moves and not (files.moves.exists() and files.moves.read_text() == str(moves)):
            await stop_runs(files)
            await blocking(remove, files.folder)
            write_atomically(files.moves, str(moves))

    async def _work(self, services: Services) -> events.StepEnded:
        await self._fetch()
        try:
            event = await do_work(services)
        except StoreError:
            raise
        except (StepFailure, AgentUnavailable, SetupError):
            with shielded():
                await _SHARING.run(self._share_progress)
            raise
        with shielded():
            await _SHARING.run(self._share_result, event)
        return event

    async def _share_after_stop(self) -> None:
        with suppress(Stale, SetupError, OSError):  # The work is still here, and the placement must be given back.
            await _SHARING.run(self._share_progress)

    async def _fetch(self) -> None:
        """Only what really needs the remote waits for it, so that a fetch which hangs holds up few other steps."""
        task, moves, destination = self._task, self._context.moves, self._services.destination
        if moves and self._kind.moves_base:
            await NETWORK.run(destination.take_over)
        # A worker keeps up with the usual base by itself. It may never have seen a chosen one, or that one's prompts.
        needs_base = self._kind.starts_from_base or (task.base_is_chosen and self._context.step.is_paid)
        if self._follows_base and needs_base:
            await blocking(follow_base, self._project, task.base_branch, await NETWORK.run(destination.base_tip))
        if moves:
            await blocking(self._account_for_lost_runs)
        if await blocking(self._fleet.lacks_commits, task):
            await NETWORK.run(self._fleet.fetch_commits, task)
        if self._kind.uses_implementer_checkout:
            await self._take_checkout()

    def _account_for_lost_runs(self) -> None:
        """What they went on to cost is not known, and so neither is the task's cost."""
        task, context, role = self._task, self._context, self._kind.role or self._task.role
        for key, (harness, usage) in self._project.store.usage.unaccounted(task.id, context.key).items():
            label, _, attempt = key.rpartition("/")
            if label != context.label:
                facts = {"role": role, "name": role, "harness": harness, "round": task.round, "attempt": int(attempt)}
                lost = events.AgentRan.model_validate(facts | {"seconds": 0, "usage": usage, "failure": _LOST})
                context.usage = self._project.advance(task.id, lost, once=key).usage
                context.log(role, "notice", _LOST.message)

    async def _take_checkout(self) -> None:
        fleet = self._fleet
        site, unfinished = await blocking(fleet.placements.checkout_of, self._task.id)
        if site != fleet.site:
            work = RoundStart.model_validate_json(unfinished) if unfinished else None
            if work:
                await NETWORK.run(fleet.fetch_commits, self._task, work.commit, work.unfinished)
            await blocking(self._services.implementer.replace_with, work)
            await blocking(fleet.placements.set_checkout, self._task.id, fleet.site, unfinished)

    def _share_progress(self) -> None:
        """After a step that did not finish, so that another host can go on with it."""
        self._share_outputs()
        is_here = self._fleet.placements.checkout_of(self._task.id)[0] == self._fleet.site
        if not (self._kind.uses_implementer_checkout and is_here):
            return
        with suppress(ForgeUnavailable, ForgeRefused):  # The work is still here, under the rescue ref.
            work, unfinished = self._services.implementer.rescue(), None
            if work and work.unfinished:
                self._share_commit("start", work.commit)
                self._share_commit("unfinished", work.unfinished)
                unfinished = work.model_dump_json()
            self._share_kept(but=work and work.unfinished)
            self._fleet.placements.set_checkout(self._task.id, self._fleet.site, unfinished)

    def _share_result(self, event: events.StepEnded) -> None:
        """Before the event is recorded, so the store never names a commit that only one host has."""
        self._share_outputs()
        self._share_kept()
        match event:
            case events.Implemented(change=change):
                self._share_commit("head", change.head)
                self._fleet.placements.set_checkout(self._task.id, self._fleet.site, None)
            case events.HandedOver(work=work):
                self._share_commit("by-hand", work.commit)
                self._fleet.placements.set_checkout(self._task.id, self._fleet.site, None)
            case events.CleanedUp():
                self._prune_refs()

    def _share_kept(self, but: object = None) -> None:
        for work in self._services.reconciler.keeper.kept[len(self._task.kept) :]:
            if work.commit != but:
                self._share_commit("kept", work.commit)

    def _share_outputs(self) -> None:
        outputs = read_outputs(self._project.secrets(), self._context.files.folder, self._context.label)
        self._fleet.logs.put_outputs(self._task.id, outputs)

    def _share_commit(self, label: str, commit: str) -> None:
        self._fleet.check_lease()
        self._fleet.share_commit(self._task.id, f"{label}-{self._context.label.replace('/', '-')}", commit)

    def _prune_refs(self) -> None:
        """A task that has ended keeps a ref for its head, and for any work that the head does not hold."""
        task, remote, repository = self._task, self._fleet.remote, self._project.repository
        shared = remote.read(remote.ref(f"task-{task.id}/*"))
        for work in task.kept:  # The remote may have been out of reach when it was kept.
            if work.commit not in shared.values() and repository.resolve(work.commit):
                self._share_commit("unfinished", work.commit)
        kept = {commit: ref for ref, commit in shared.items()}.get(task.head or "")
        unneeded = [
            ref
            for ref, commit in shared.items()
            if ref.endswith("/landing") or (task.head and ref != kept and repository.is_ancestor(commit, task.head))
        ]
        with suppress(ForgeRefused):  # A remote that forbids deleting only keeps some refs more.
            remote.push(dict.fromkeys(unneeded))
        if unneeded:
            repository.git.attempt("update-ref", "--stdin", stdin="".join(f"delete {r}\n" for r in unneeded).encode())
