"""The `review` command."""

from __future__ import annotations

import os
import sys
from contextlib import nullcontext
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say
from orchestrator.domain.errors import FlowError, SetupError, explained

if TYPE_CHECKING:
    from orchestrator.project.project import Project
    from orchestrator.standalone.options import ReviewOptions
    from orchestrator.standalone.push_input import Push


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
    pre_push: Annotated[
        bool, typer.Option("--pre-push", help="As git's pre-push hook: the commits that are being pushed.")
    ] = False,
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
    """Have the panel review your uncommitted work, a branch, a pull request or a push."""
    from orchestrator.standalone.options import ReviewOptions
    from orchestrator.standalone.outcome import failure_document

    format = Format.JSON if as_json else format
    words = focus or []  # With --pre-push, they are git's own: the remote's name and URL.
    try:
        request = ReviewOptions(
            scope=scope.value,
            base=base,
            pr=pr,
            task=task,
            pre_push=pre_push,
            focus=" ".join(() if pre_push else words).encode(errors="replace").decode().strip() or None,
            lenses=tuple(dict.fromkeys(name.strip() for names in lens or () for name in names.split(","))),
            reject=reject,
            full=full,
            evidence=evidence,
            post=post,
            ignored_checks=tuple(ignore_check or ()),
        )
        result, code = _run(request, words, out, is_text=format == Format.TEXT)
    except BrokenPipeError:
        raise
    except (FlowError, OSError) as cause:
        error = explained(cause)
        if format == Format.TEXT:
            raise _with_way_out(error) if pre_push else error from None
        result, code = failure_document(error), 130 if error.exit_code == 130 else 2
    _print(result, format, is_hook=pre_push)
    raise typer.Exit(code)


def _with_way_out(error: FlowError) -> FlowError:
    from orchestrator.cli.render.review import SKIP_HOOK

    if error.code == "usage" or error.exit_code == 130:
        return error
    return SetupError(error.code, f"{error.message}\nThe push is stopped. `{SKIP_HOOK}` pushes without a review.")


def _run(request: ReviewOptions, words: list[str], out: Path | None, *, is_text: bool) -> tuple[dict[str, Any], int]:
    from orchestrator.cli.render.progress import progress
    from orchestrator.standalone.outcome import Outcome, document
    from orchestrator.standalone.push import push_document, review_push
    from orchestrator.standalone.run import run_review

    project = current_project()
    if out:
        _check_writable(out)
    push, request = _find_push(project, request, words)
    warn = partial(say, error=True)
    # pre-commit prints a hook's output only once it has ended, when progress is of no use.
    with nullcontext(lambda entry: None) if "PRE_COMMIT" in os.environ else progress(not is_text) as show:
        outcome = review_push(project, push, request, show, warn) if push else run_review(project, request, show, warn)
    last = outcome if isinstance(outcome, Outcome) else outcome.last_review
    result = document(outcome) if isinstance(outcome, Outcome) else push_document(outcome)
    try:
        if out:
            _write(out, result, (last and project.store.artifact(last.review.id, "diff.patch")) or b"")
    except OSError as error:
        problem = SetupError("system", f"--out could not be written: {error}")
        if push:
            raise problem from None
        return result | {"verdict": None, "error": {"code": problem.code, "message": problem.message}}, 2
    return result, outcome.exit_code


def _find_push(project: Project, request: ReviewOptions, words: list[str]) -> tuple[Push | None, ReviewOptions]:
    """The push to review, if any. `--reject` is about the last review, which may have been a hook's."""
    from orchestrator.standalone.push import check_plain_hook
    from orchestrator.standalone.push_input import looks_like_push_hook, read_push
    from orchestrator.standalone.stopped_push import stopped_push

    if request.named_scope == "push":
        if request.rejected:
            raise SetupError("usage", "Leave out --pre-push: `review --reject` finds the push that was stopped.")
        return read_push(words, sys.stdin.buffer if sys.stdin else None, os.environ), request
    if request.rejected and request.named_scope is None:
        return stopped_push(project, request) or (None, request)
    if request.named_scope is None and looks_like_push_hook(sys.stdin, os.environ):
        check_plain_hook(project, partial(say, error=True))
    return None, request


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


def _print(result: dict[str, Any], format: Format, *, is_hook: bool) -> None:
    from orchestrator.standalone.markdown import markdown
    from orchestrator.standalone.sarif import sarif

    if format == Format.TEXT:
        from orchestrator.cli.render.review import print_push, print_review

        if "push" in result:
            print_push(result, is_hook=is_hook)
        else:
            print_review(result)
    elif format == Format.MARKDOWN:
        say(markdown(result).rstrip())
    else:
        print_json(sarif(result) if format == Format.SARIF else result)
