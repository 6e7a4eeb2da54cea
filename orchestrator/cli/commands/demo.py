"""The `demo` command."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.browser import open_in_browser
from orchestrator.cli.foreground import run_in_foreground
from orchestrator.cli.options import Json
from orchestrator.cli.output import configure_logging, print_json, say
from orchestrator.domain.errors import Refused


def demo(
    keep: Annotated[Path | None, typer.Option(metavar="DIR", help="Work in this new folder, and leave it.")] = None,
    console: Annotated[bool, typer.Option("--console", help="Leave a filled console running, until Ctrl-C.")] = False,
    as_json: Json = False,
) -> None:
    """Watch a whole run, with scripted agents and no account."""
    from orchestrator.actions import queue, tasks
    from orchestrator.cli.render.task import print_evidence_and_criteria, print_summary
    from orchestrator.demo.repository import TASK, demo_project
    from orchestrator.sandbox.backends import DEFAULT_BACKEND
    from orchestrator.views.documents import task_json
    from orchestrator.views.task import TaskView

    def narrate(text: str) -> None:
        say(text, error=as_json)

    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="agent-flow-demo-")))
        if console:
            _serve_console(folder, as_json)
            return
        project, sandboxed = stack.enter_context(demo_project(folder))
        narrate("The agents' answers in this demo are scripted: no model is called and nothing is paid for.")
        narrate("The repository, its bug, the tests, the experiments on them and the merge are real.")
        narrate(
            f"Every step runs in a {DEFAULT_BACKEND.name} sandbox."
            if sandboxed
            else f"There is no working {DEFAULT_BACKEND.name} here, so the demo runs without a sandbox."
        )
        task = queue.add(project, TASK)
        narrate(f'\n$ agent-flow run "{task.spec.title}"')
        task = run_in_foreground(project, task.id, as_json)
        if task.phase != "approval":
            raise Refused("demo_failed", task.escalation.summary if task.escalation else f"The task is {task.status}.")
        if not as_json:
            say(f"\n$ agent-flow show {task.id}    # a part of it")
            print_evidence_and_criteria(TaskView(task))
        narrate(f"\n$ agent-flow diff {task.id}\n{tasks.diff(project, task).decode()}\n$ agent-flow approve {task.id}")
        tasks.approve(project, task.id)
        task = run_in_foreground(project, task.id, as_json, paid=False)
        if as_json:
            print_json(task_json(task) | {"scripted": True, "sandboxed": sandboxed})
        else:
            print_summary(task)
            narrate(f"\n$ git log -1\n{project.repository.git('log', '-1', '--no-color', '--no-show-signature')}")
            narrate("\nNext, in a repository of yours: agent-flow init && agent-flow doctor")
        raise typer.Exit(int(task.phase != "done"))


def _serve_console(folder: Path, as_json: bool) -> None:
    """`demo --console`: a daemon with a scripted backlog, which runs until Ctrl-C."""
    from orchestrator.actions import console_links
    from orchestrator.bootstrap import engine_of
    from orchestrator.console.listener import ConsoleListener
    from orchestrator.demo.backlog import project_with_backlog
    from orchestrator.supervisor.daemon import Daemon

    def announce(url: str) -> None:
        links = console_links.of_repository(project, url)
        if as_json:
            print_json(links.as_json() | {"repository": str(project.root)})
            return
        say(f"\nThe console is running. This link signs you in:\n  {links.sign_in_url()}")
        say("Decide whatever you like: it is all in a scratch repository. Ctrl-C ends the demo.")
        open_in_browser(links.sign_in_url(), browser_env)

    browser_env = dict(os.environ)  # Saved now: the browser must not get the demo's own XDG folders.
    say("The agents in this demo are scripted, and so are their prices: nothing is paid for.", error=as_json)
    say("Working through a small backlog first, with real commits, tests and merges...", error=as_json)
    configure_logging("error")
    with project_with_backlog(folder) as project:
        Daemon(engine_of(project), console=ConsoleListener(project, announce), leaves_agents=False).serve()
