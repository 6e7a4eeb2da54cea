"""The `console` command."""

import os
from typing import Annotated

import typer

from orchestrator.cli.browser import open_in_browser
from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say


def console(
    browse: Annotated[bool, typer.Option("--open/--no-open", help="Open the link in a browser.")] = True,
    as_json: Json = False,
) -> None:
    """Open the daemon's console, signed in. With --json, print its address and a token instead."""
    from orchestrator.actions import operators

    project = current_project()
    url = operators.console_url(project)
    if as_json:
        print_json(operators.console_access(project, url))
        return
    say(f"The console is at {url}. A link signs in {project.operator}, once, within ten minutes:")
    for address in filter(None, (url, project.config().console.public_url)):
        say(f"  {operators.sign_in_url(project, address)}")
    if browse:
        open_in_browser(operators.sign_in_url(project, url), os.environ)
