"""`demo --console`: a daemon with a scripted backlog, which runs until Ctrl-C."""

import os
from pathlib import Path

from orchestrator.actions import operators
from orchestrator.cli.operating import open_in_browser
from orchestrator.cli.output import configure_logging, print_json, say
from orchestrator.console.listener import ConsoleListener
from orchestrator.demo.backlog import filled
from orchestrator.supervisor.daemon import Daemon


def tour(folder: Path, as_json: bool) -> None:
    def announce(url: str) -> None:
        if as_json:
            print_json(operators.entrance(project, url) | {"repository": str(project.root)})
            return
        say(f"\nThe console is running. This link signs you in:\n  {operators.sign_in_url(project, url)}")
        say("Decide whatever you like: it is all in a scratch repository. Ctrl-C ends the demo.")
        open_in_browser(operators.sign_in_url(project, url), own_env)

    own_env = dict(os.environ)  # The demo has XDG folders of its own, which are not for the browser.
    say("The agents in this demo are scripted, and so are their prices: nothing is paid for.", error=as_json)
    say("Working through a small backlog first, with real commits, tests and merges...", error=as_json)
    configure_logging("error")
    with filled(folder) as project:
        Daemon(project, console=ConsoleListener(project, announce), leaves_agents=False).serve()
