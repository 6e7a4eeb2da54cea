"""The supervisor's waits follow the one clock, so a test can pass through hours with no sleeping."""

from contextlib import contextmanager

import anyio.from_thread
import pytest

from orchestrator import clock
from orchestrator.bootstrap import engine_of, open_project
from tests.support.manual_clock import ManualClock
from tests.support.world import until


@pytest.fixture
def manual_clock():
    with clock.using(manual := ManualClock()):
        yield manual


@contextmanager
def serving(backlog):
    """A daemon's dispatcher, on a thread of this process. Yields the project."""
    project = open_project(backlog.repo)
    dispatcher = engine_of(project).dispatcher(retries=False, is_worker=False, poll_now=lambda: None)
    with anyio.from_thread.start_blocking_portal() as portal:
        running = portal.start_task_soon(dispatcher.run, lambda: None, lambda: False)
        try:
            yield project
        finally:
            portal.call(lambda: dispatcher.stop(detach=False))
            running.result()


def test_a_change_merges_when_the_clock_closes_its_veto_window(backlog, manual_clock):
    backlog.configure('[merge]\npolicy = "auto"\nveto_window = "6h"', gate="true")
    backlog.add()
    closes_at = manual_clock.now() + 6 * 3600

    with serving(backlog) as project:
        until(lambda: project.store.task(1).phase == "veto")
        assert project.store.task(1).pending[0].not_before == closes_at
        manual_clock.advance(6 * 3600)
        until(lambda: manual_clock.advance(1) or project.store.task(1).phase == "done")

    assert backlog.git("show", "main:task-1.txt") == "1"


def test_a_paused_harness_is_tried_again_when_the_clock_ends_the_pause(backlog, manual_clock):
    backlog.configure('[limits]\nprovider_retry = "5h"')
    backlog.script(implementer=[{"raw": "You've hit your usage limit."}, backlog.own_file])
    backlog.add()

    with serving(backlog) as project:
        until(lambda: project.store.task(1).waiting_for == "provider")
        assert len(backlog.calls("implementer")) == 1
        manual_clock.advance(5 * 3600)
        until(lambda: manual_clock.advance(1) or project.store.task(1).waiting_for == "approval")

    assert len(backlog.calls("implementer")) == 2
