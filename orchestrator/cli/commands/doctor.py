"""The `doctor` command."""

from dataclasses import asdict
from typing import Annotated

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say


def doctor(
    quick: Annotated[bool, typer.Option("--quick", help="Do not run the setup and the gates.")] = False,
    as_json: Json = False,
) -> None:
    """Check the config, the sandbox and the harnesses, and try the gates on the base. It calls no model."""
    from orchestrator.doctor.checks import run_checks

    checks = []
    for check in run_checks(current_project(), quick=quick):
        checks.append(check)
        if not as_json:
            say(f"{check.status:8} {check.name}: " + check.detail.replace("\n", "\n" + " " * 9))
    ok = all(check.status != "failed" for check in checks)
    if as_json:
        print_json({"ok": ok, "checks": [asdict(check) for check in checks]})
    raise typer.Exit(int(not ok))
