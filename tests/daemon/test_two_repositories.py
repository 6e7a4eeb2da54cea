"""Nothing assumes one repository to a process."""

import shutil

import anyio

from orchestrator.actions import queue
from orchestrator.bootstrap import engine_of, open_project


async def test_one_event_loop_merges_the_first_task_of_each_of_two_repositories(world):
    world.configure('[merge]\npolicy = "auto"\nveto_window = 0', gate="true")
    other = shutil.copytree(world.repo, world.folder / "other")
    projects = {"First": open_project(world.repo), "Second": open_project(other)}

    async with anyio.create_task_group() as group:
        for title, project in projects.items():
            queue.add(project, title)
            dispatcher = engine_of(project).dispatcher(retries=False, is_worker=False, poll_now=lambda: None)
            group.start_soon(dispatcher.run, lambda: None, lambda project=project: not project.store.with_work())

    for title, project in projects.items():
        assert [(task.id, task.status) for task in project.store.tasks()] == [(1, "done")]
        assert project.repository.git("log", "-1", "--format=%s", "main") == title
