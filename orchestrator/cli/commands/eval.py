"""The `eval` command."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say
from orchestrator.domain.errors import FlowError, Refused, SetupError


def eval(
    folder: Annotated[
        Path | None, typer.Argument(help="Your own cases, or one of them. Without it, ours.", show_default=False)
    ] = None,
    case: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only these cases; * is a wildcard.")] = None,
    lens: Annotated[list[str] | None, typer.Option(metavar="NAME", help="One reviewer for each lens named.")] = None,
    only_list: Annotated[bool, typer.Option("--list", help="Say what would run, and run nothing.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not go on with an eval that was cut short.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Spend the money without asking.")] = False,
    as_json: Json = False,
) -> None:
    """Measure your reviewers on changes whose defects are known. Each case is a paid review."""
    from orchestrator.cli.render import eval as render
    from orchestrator.cli.render.progress import progress
    from orchestrator.evaluation import report
    from orchestrator.evaluation.loading import SHIPPED, load_cases
    from orchestrator.evaluation.run import CaseResult, Evaluation
    from orchestrator.supervisor.driver import Stopped

    project, source = current_project(), folder or SHIPPED
    evaluation = Evaluation(project, source, load_cases(source, _names(case), project.private_git), _names(lens))
    plan = report.plan(evaluation, fresh=fresh)
    if only_list:
        print_json(plan) if as_json else render.print_plan(plan, with_cases=True)
        return
    _confirm_cost(plan, yes=yes, as_json=as_json)

    results: list[CaseResult] = []
    error: FlowError | None = None
    try:
        with evaluation.running(fresh=fresh):
            for number, name in enumerate(evaluation.cases, 1):
                if not as_json:
                    kept = " (kept)" if name in plan["answered"] else ""
                    say(f"\nCase {number} of {len(evaluation.cases)}: {name}{kept}")
                with progress(as_json) as show:
                    results.append(evaluation.run_case(name, show, lambda warning: say(warning, error=True)))
    except KeyboardInterrupt:  # Ctrl-C between two cases. During a case, the review handles it.
        error = Stopped("interrupted", "Stopped. The same command goes on from here.")
    except FlowError as stopped:
        error = stopped
    if error and not results:
        raise error
    result = report.report(evaluation, results, error)
    print_json(result) if as_json else render.print_report(result)
    raise typer.Exit(error.exit_code if error else 3 if result["panel"]["incomplete"] else 0)


def _names(options: list[str] | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for names in options or () for name in names.split(",")))


def _confirm_cost(plan: dict[str, Any], *, yes: bool, as_json: bool) -> None:
    from orchestrator.cli.render import eval as render

    if not as_json:
        render.print_plan(plan, with_cases=False)
    if yes:
        return
    if as_json or not sys.stdin.isatty():
        raise SetupError("usage", "An eval costs money. Add --yes to run it; --list says what would run.")
    if not typer.confirm("\nRun it?"):
        raise Refused("declined", "Nothing was run.")
