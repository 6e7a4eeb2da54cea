"""The `review` command."""

from __future__ import annotations

import os
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say
from orchestrator.domain.errors import FlowError, SetupError

if TYPE_CHECKING:
    from orchestrator.standalone.options import ReviewOptions


class Scope(StrEnum):
    AUTO = "auto"
    WORKING_TREE = "working-tree"
    BRANCH = "branch"
    PR = "pr"


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"
    SARIF = "sarif"


def review(
    focus: Annotated[list[str] | None, typer.Argument(help="What to look at most.", show_default=False)] = None,
    scope: Annotated[Scope, typer.Option(help="auto: the working tree if it is dirty, else the branch.")] = Scope.AUTO,
    base: Annotated[str | None, typer.Option(metavar="REF", help="Review the branch against this.")] = None,
    pr: Annotated[str | None, typer.Option(metavar="N", help="A pull request's number or address.")] = None,
    task: Annotated[
        int | None, typer.Option(metavar="ID", min=1, help="A task's change. The task is left as it is.")
    ] = None,
    lens: Annotated[list[str] | None, typer.Option(metavar="NAME", help="One reviewer for each lens named.")] = None,
    reject: Annotated[
        str | None, typer.Option(metavar="2,5", help="Suppress these findings of the last review.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Read it all again, not only what has changed.")] = False,
    evidence: Annotated[
        bool, typer.Option("--evidence", help="Run the gates, experiments and findings' scripts, in the sandbox.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write every format here.")] = None,
    post: Annotated[bool, typer.Option("--post", help="Post it on the pull request, once for each commit.")] = False,
    ignore_check: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A CI check that does not count.")
    ] = None,
    format: Annotated[Format, typer.Option(help="What to print.")] = Format.TEXT,
    as_json: Json = False,
) -> None:
    """Have the panel review your uncommitted work, a branch or a pull request."""
    from orchestrator.standalone.options import ReviewOptions
    from orchestrator.standalone.outcome import failure_document

    format = Format.JSON if as_json else format
    try:
        request = ReviewOptions(
            scope=scope.value,
            base=base,
            pr=pr,
            task=task,
            focus=" ".join(focus or ()).encode(errors="replace").decode().strip() or None,
            lenses=tuple(dict.fromkeys(name.strip() for names in lens or () for name in names.split(","))),
            reject=reject,
            full=full,
            evidence=evidence,
            post=post,
            ignored_checks=tuple(ignore_check or ()),
        )
        result, code = _run(request, out, is_text=format == Format.TEXT)
    except FlowError as error:
        if format == Format.TEXT:
            raise
        result, code = failure_document(error), 130 if error.exit_code == 130 else 2
    _print(result, format)
    raise typer.Exit(code)


def _run(request: ReviewOptions, out: Path | None, *, is_text: bool) -> tuple[dict[str, Any], int]:
    from orchestrator.cli.render.progress import progress
    from orchestrator.standalone.outcome import document
    from orchestrator.standalone.run import run_review

    project = current_project()
    if out:
        _check_writable(out)
    with progress(not is_text) as show:
        outcome = run_review(project, request, show, lambda warning: say(warning, error=True))
    try:
        if out:
            _write(out, document(outcome), project.store.artifact(outcome.review.id, "diff.patch") or b"")
    except OSError as error:
        outcome = replace(outcome, error=SetupError("system", f"--out could not be written: {error}"))
    return document(outcome), outcome.exit_code


def _write(out: Path, result: dict[str, Any], patch: bytes) -> None:
    """Write every format. A symlink is replaced, not followed: the change under review may have put it there."""
    from orchestrator.standalone.markdown import markdown
    from orchestrator.standalone.sarif import sarif
    from orchestrator.views.documents import dump

    texts = {"review.json": dump(result), "review.md": markdown(result), "review.sarif": dump(sarif(result))}
    if not out.exists():
        texts[".gitignore"] = "*\n"
    out.mkdir(parents=True, exist_ok=True)
    for name, content in {**{name: text.encode() for name, text in texts.items()}, "diff.patch": patch}.items():
        (out / name).unlink(missing_ok=True)
        (out / name).write_bytes(content)


def _check_writable(out: Path) -> None:
    """Called before the review, so that nothing is paid for whose result cannot be saved."""
    nearest = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise SetupError("usage", f"--out cannot be written: {nearest} is not a folder that you may write to.")


def _print(result: dict[str, Any], format: Format) -> None:
    from orchestrator.standalone.markdown import markdown
    from orchestrator.standalone.sarif import sarif

    if format == Format.TEXT:
        from orchestrator.cli.render.review import print_review

        print_review(result)
    elif format == Format.MARKDOWN:
        say(markdown(result).rstrip())
    else:
        print_json(sarif(result) if format == Format.SARIF else result)
