"""Steps are coroutines: they may be cancelled at any `await`, and they never block the event loop."""

import asyncio
from contextlib import contextmanager, suppress
from itertools import count
from typing import get_args

import anyio
import pytest
from anyio import to_thread

from orchestrator.actions import tasks
from orchestrator.bootstrap import open_project
from orchestrator.domain.events import Started
from orchestrator.domain.steps import Step, Work
from orchestrator.execution.context import StepContext
from orchestrator.steps.kinds import kind_of
from orchestrator.steps.services import step_context
from orchestrator.store.database import Database
from orchestrator.supervisor.placer import LocalPlacer
from orchestrator.workspace.git import Git
from tests.support.world import rejecting

CANCELS = {
    "stop": StepContext.stop,
    "detach": StepContext.detach,
    "abort": lambda context: context.cancel_scope.cancel(),
}
"""A step is aborted when the supervisor meets an error that ends it."""


def attempt(project, monkeypatch, cancel, before_call):
    """Run the task's next step, and cancel it just before its nth call on a thread."""
    calls, run_sync = count(1), to_thread.run_sync

    async def main():
        task = project.store.task(1)
        context = step_context(project, task, task.pending[0], unattended=False)

        async def counting(*args, **options):
            if next(calls) == before_call:
                CANCELS[cancel](context)
            return await run_sync(*args, **options)

        with monkeypatch.context() as patch, context.cancel_scope:
            patch.setattr(to_thread, "run_sync", counting)
            await LocalPlacer(project).run(context)

    anyio.run(main)


def cancel_everywhere(project, monkeypatch, cancel, most):
    """Each step is cancelled one call later each time, until it ends. Returns how often one was cancelled."""
    cancelled = 0
    while pending := project.store.task(1).pending:
        for before_call in (*range(1, most + 1), None):
            attempt(project, monkeypatch, cancel, before_call)
            if pending[0] not in project.store.task(1).pending:
                break
            assert before_call, f"{pending[0].key} does not end"
            cancelled += 1
    return cancelled


@pytest.mark.parametrize("cancel", CANCELS)
def test_a_step_that_is_cancelled_at_any_await_loses_nothing_and_leaves_no_run_uncounted(backlog, monkeypatch, cancel):
    backlog.configure('[workspace]\nsetup = "true"', gate="true", harness="prices.run = 1")
    backlog.add()
    project = open_project(backlog.repo)
    project.advance(1, Started(with_planner=False))

    cancelled = cancel_everywhere(project, monkeypatch, cancel, most=16)
    backlog.commit({"other.txt": "The base moves, so that the merge runs the gates.\n"})
    tasks.approve(project, 1)
    cancelled += cancel_everywhere(project, monkeypatch, cancel, most=16)

    assert cancelled > (5 if cancel == "detach" else 30)
    assert backlog.waits() == ["done"]
    assert backlog.git("show", "main:task-1.txt") == "1"
    assert backlog.git("log", "--format=%(trailers:key=Agent-Flow-Task,valueonly)").split() == ["1"]
    started = list(backlog.state.glob("tasks/1/steps/*/agent-*/stdout"))
    assert backlog.do("show", 1)["cost_usd"] == len(started)
    if cancel != "stop":
        assert [call.role for call in backlog.calls()] == ["implementer", "reviewer"]


def test_git_and_the_store_are_never_called_on_the_event_loop(backlog, monkeypatch):
    on_the_loop = []

    def note(what):
        with suppress(RuntimeError):
            asyncio.get_running_loop()
            on_the_loop.append(what)

    transaction, git = Database._transaction, Git.attempt

    @contextmanager
    def noted_transaction(self):
        note("the store")
        with transaction(self) as connection:
            yield connection

    monkeypatch.setattr(Database, "_transaction", noted_transaction)
    monkeypatch.setattr(Git, "attempt", lambda self, *args, **more: note(args) or git(self, *args, **more))
    toml = '[planner]\n[workspace]\nsetup = "true"\n[merge]\npolicy = "auto"\nveto_window = "0s"'
    backlog.configure(toml, gate="true")
    backlog.script(implementer=[backlog.own_file], **{"general 1": [rejecting(), {}]})
    backlog.add(2)

    backlog.serve_until_idle()

    assert {"planner", "implementer", "reviewer"} <= {call.role for call in backlog.calls()}
    assert "done" in backlog.waits()
    assert on_the_loop == []


@pytest.mark.parametrize("work", get_args(get_args(Work)[0]), ids=lambda work: work.__name__)
def test_every_kind_of_step_is_in_the_table(work):
    step = Step.model_construct(key="", work=work.model_construct())

    assert kind_of(step).work is work
