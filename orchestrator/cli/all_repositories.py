"""What commands do with `--all`. They read each repository's store, so they need no daemon."""

from collections.abc import Sequence

from orchestrator.cli.output import print_json, say


def print_status_of_all(as_json: bool) -> None:
    from orchestrator.actions.all_repositories import machine_spending, read_each
    from orchestrator.actions.status import overview
    from orchestrator.bootstrap import open_listed
    from orchestrator.cli.render.all_repositories import print_overviews
    from orchestrator.machine.repositories import listed
    from orchestrator.project.machine_daemon import MachineDaemonStatus

    readings, problems = read_each(listed(), open_listed, overview), MachineDaemonStatus().problems()
    if not as_json:
        print_overviews(readings, problems, machine_spending())
        return
    rows = [
        each.as_json()
        | {"problem": problems.get(each.entry.name)}
        | (each.result.as_json() if each.result else {"tasks": []})
        for each in readings
    ]
    print_json({"repositories": rows, "machine": machine_spending().as_json()})


def open_inbox_of_all(names: Sequence[str], as_json: bool) -> None:
    """Of the repositories with these names, or else of all."""
    from orchestrator.actions.all_repositories import oldest_first, read_each
    from orchestrator.actions.commands.table import ListInbox
    from orchestrator.actions.status import waiting_json
    from orchestrator.bootstrap import open_listed
    from orchestrator.cli.clients.local import LocalClient
    from orchestrator.cli.interactive.inbox import walk_inbox
    from orchestrator.cli.render.all_repositories import NONE_LISTED
    from orchestrator.machine.repositories import listed, named

    entries = [named(name) for name in dict.fromkeys(names)] or listed()
    readings = read_each(entries, open_listed, lambda project: (project, ListInbox(limit=None).run(project).waiting))
    readable = {each.entry.name: each.result for each in readings if each.result}
    if as_json:
        waiting = oldest_first({name: inbox for name, (_, inbox) in readable.items()})
        tasks = [waiting_json(each) | {"repository": name} for name, each in waiting]
        print_json({"tasks": tasks, "total": len(tasks), "repositories": [each.as_json() for each in readings]})
        return
    if not entries:
        say(NONE_LISTED)
        return
    unread = {each.entry.name: each.error for each in readings if each.error}
    for name, error in unread.items():
        say(f"{name} is left out: {error}", error=True)
    walk_inbox({name: LocalClient(project) for name, (project, _) in readable.items()}, unread)
