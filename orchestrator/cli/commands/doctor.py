"""The `doctor` command."""

import sys
from collections.abc import Collection
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say
from orchestrator.domain.errors import Refused, SetupError
from orchestrator.project.doctor_check import DoctorCheck

if TYPE_CHECKING:
    from orchestrator.doctor.live import LiveResult, LiveRun

_NEEDED_FOR_LIVE_RUNS = ("git", "base", "sandbox")


def doctor(
    quick: Annotated[bool, typer.Option("--quick", help="Do not try the confinement, the setup or the gates.")] = False,
    live: Annotated[bool, typer.Option("--live", help="Also make one tiny paid run for each role.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --live: do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Check the config, the sandbox and the harnesses, and try the gates on the base. Only --live calls a model."""
    from orchestrator.doctor.checks import run_checks

    project, checks = current_project(), []
    document: dict[str, Any] = {}

    def report(check: DoctorCheck) -> None:
        checks.append(check)
        if not as_json:
            say(f"{check.status:8} {check.name}: " + check.detail.replace("\n", "\n" + " " * 9))

    if live:
        from orchestrator.doctor.live import planned_runs, run_live, total_check

        runs = planned_runs(project)
        if not yes:
            _confirm(runs, as_json=as_json)
    for check in run_checks(project, quick=quick):
        report(check)
    if live:
        broken = any(check.status == "failed" and check.name in _NEEDED_FOR_LIVE_RUNS for check in checks)
        results = [] if broken else run_live(project, runs)
        for check in (*(result.check for result in results), total_check(results)):
            report(check)
        document["live"] = [_as_json(result) for result in results]
    ok = all(check.status != "failed" for check in checks)
    if as_json:
        print_json({"ok": ok, "checks": [asdict(check) for check in checks], **document})
    raise typer.Exit(int(not ok))


def _confirm(runs: Collection["LiveRun"], *, as_json: bool) -> None:
    if as_json or not sys.stdin.isatty():
        raise SetupError("usage", f"--live makes {len(runs)} small paid runs, and cannot ask here. Add --yes.")
    say("\n  ".join(["These small runs are paid for, and count against today's budget:", *map(str, runs)]))
    if not typer.confirm("Make them?"):
        raise Refused("declined", "Nothing was run.")


def _as_json(result: "LiveResult") -> dict[str, Any]:
    tokens, cost = (result.usage.tokens, result.usage.cost_usd) if result.usage else (0, 0.0)
    figures = {"seconds": round(result.seconds, 1), "tokens": tokens, "cost_usd": cost}
    return {**asdict(result.run), "ok": not result.problem, "problem": result.problem, **figures}
