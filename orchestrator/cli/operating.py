"""Commands about the console, its operators and notifications."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Annotated

import typer

from orchestrator.cli.common import Json, here
from orchestrator.cli.output import print_json, say

app = typer.Typer()
operator = typer.Typer(help="Who may use the console and the API.")
_PANEL = "Serve"
app.add_typer(operator, name="operator", rich_help_panel=_PANEL)
Name = Annotated[str, typer.Argument(help="As the audit log gives it.", show_default=False)]


@app.command(rich_help_panel=_PANEL)
def console(
    browse: Annotated[bool, typer.Option("--open/--no-open", help="Open the link in a browser.")] = True,
    as_json: Json = False,
) -> None:
    """Open the daemon's console, signed in. With --json, print its address and a token instead."""
    from orchestrator.actions import operators

    project = here()
    url = operators.console_url(project)
    if as_json:
        print_json(operators.entrance(project, url))
        return
    say(f"The console is at {url}. A link signs in {project.operator}, once, within ten minutes:")
    for address in filter(None, (url, project.config().console.public_url)):
        say(f"  {operators.sign_in_url(project, address)}")
    if browse:
        open_in_browser(operators.sign_in_url(project, url), os.environ)


def open_in_browser(link: str, env: Mapping[str, str]) -> None:
    """Without waiting for it. With no desktop, Python would fall back on a text browser, which cannot sign in."""
    if sys.platform == "darwin" or any(env.get(name) for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")):
        argv, quiet = [sys.executable, "-I", "-m", "webbrowser", link], subprocess.DEVNULL
        subprocess.Popen(argv, env=env, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)


@operator.command()
def add(name: Name, as_json: Json = False) -> None:
    """Make a token for a person or a program. It lasts until it is revoked."""
    from orchestrator.actions import operators

    token = operators.add(here(), name)
    if as_json:
        print_json({"operator": name, "token": token})
    else:
        say(f"The token of {name}. Only its hash is kept, so it cannot be shown again:", error=True)
        say(token)


@operator.command("list")
def listed(as_json: Json = False) -> None:
    """List the tokens and the browsers that are signed in."""
    grants = here().store.tokens.all()
    if as_json:
        print_json({"tokens": list(map(asdict, grants))})
        return
    for grant in grants:
        made, ends = (
            time.strftime("%Y-%m-%d %H:%M", time.localtime(at)) for at in (grant.created_at, grant.expires_at)
        )
        say(f"{grant.operator}  {grant.kind}, from {made}" + (f" until {ends}" if grant.expires_at else ""))
    if not grants:
        say("Nobody has a token. `agent-flow console` and `agent-flow operator add NAME` make them.")


@operator.command()
def revoke(name: Name, as_json: Json = False) -> None:
    """End all of an operator's tokens, and sign their browsers out."""
    from orchestrator.actions import operators
    from orchestrator.views.phrases import counted

    count = operators.revoke(here(), name)
    if as_json:
        print_json({"operator": name, "revoked": count})
    else:
        say(f"Revoked {counted(count, 'token')} of {name}.")


@app.command(rich_help_panel=_PANEL)
def notify(as_json: Json = False) -> None:
    """Send a test notification to each target in the config."""
    import anyio

    from orchestrator.notify.test_message import try_targets

    problems = anyio.run(try_targets, here())
    if as_json:
        print_json({"targets": [{"target": label, "problem": problem} for label, problem in problems.items()]})
    else:
        for label, problem in problems.items():
            say(f"{label}: {problem or 'sent'}")
    raise typer.Exit(int(any(problems.values())))
