"""The `console` command."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.browser import open_in_browser
from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import All, Json
from orchestrator.cli.output import print_json, say

if TYPE_CHECKING:
    from orchestrator.actions.console_links import ConsoleLinks


def console(
    browse: Annotated[bool, typer.Option("--open/--no-open", help="Open the link in a browser.")] = True,
    every: All = False,
    as_json: Json = False,
) -> None:
    """Open the daemon's console, signed in. With --json, print its address and a token instead."""
    links = _links(every)
    if as_json:
        print_json(links.as_json())
        return
    say(f"The console is at {links.url}. A link signs in {links.operator}, once, within ten minutes:")
    for address in filter(None, (links.url, links.public_url)):
        say(f"  {links.sign_in_url(address)}")
    if browse:
        open_in_browser(links.sign_in_url(), os.environ)


def _links(every: bool) -> ConsoleLinks:
    from orchestrator.actions import console_links
    from orchestrator.domain.errors import SetupError
    from orchestrator.project.machine_daemon import MachineDaemonStatus

    if every:
        return console_links.of_all_repositories()
    try:
        return console_links.of_repository(current_project())
    except SetupError as error:
        if error.code == "not_a_repo" and MachineDaemonStatus().local():
            return console_links.of_all_repositories()
        if error.code == "no_daemon" and MachineDaemonStatus().local():
            advice = "`agent-flow repos list` says why, or lacks it. `agent-flow console --all` shows the others."
            raise SetupError("no_daemon", f"`serve --all` is not serving this repository. {advice}") from None
        raise
