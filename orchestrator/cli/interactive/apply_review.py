"""`apply-review`: goes through a review one finding at a time, and writes no file without a yes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from orchestrator.apply_review import defer
from orchestrator.apply_review.edits import plan
from orchestrator.apply_review.parsed_review import SEVERITY_NAMES, ParsedFinding, ParsedReview
from orchestrator.cli.output import say
from orchestrator.cli.render.apply_review import Result, print_item
from orchestrator.cli.render.text import print_diff, print_line
from orchestrator.domain.errors import Refused, SetupError
from orchestrator.domain.reports import SEVERITIES
from orchestrator.domain.text import printable
from orchestrator.project.project import Project
from orchestrator.views.phrases import counted

_SELECTIONS = ("done", "walk", "blocking", "warnings", "reviewer")
_SELECTION_ALIASES = {"walk through": "walk", "critical": "blocking", "critical only": "blocking", "w": "walk"}


class _Stop(Exception):
    """The operator ends the walk-through."""


def filter_findings(review: ParsedReview, severity: str | None, reviewer: str | None) -> list[ParsedFinding]:
    """The findings of this severity or worse. With a reviewer named, only what that reviewer said of each."""
    least = SEVERITY_NAMES.get((severity or "nit").lower().removesuffix("s"))
    if least is None:
        raise SetupError("usage", f"--severity takes one of: {', '.join(SEVERITIES)}.")
    if reviewer is not None and reviewer not in review.reviewers:
        raise SetupError("usage", f"The review has no reviewer {reviewer!r}. It has: {', '.join(review.reviewers)}.")
    severe = (item for item in review.ranked() if SEVERITIES.index(item.severity) <= SEVERITIES.index(least))
    own = (replace(item, comments=tuple(p for p in item.comments if reviewer in (None, p.reviewer))) for item in severe)
    return [item for item in own if item.comments]


@dataclass
class ApplySession:
    """Applies findings to the working tree, and records what became of each."""

    project: Project
    review: ParsedReview
    stale: str | None
    results: list[Result] = field(default_factory=list)
    _keeps_deferrals: bool | None = None

    def apply_all(self, items: Sequence[ParsedFinding]) -> None:
        for item in items:
            try:
                edit = plan(self.project.private_git, self.review, item)
                if edit.mismatch is None:
                    edit.write()
                self.results.append(Result(item.id, "refused" if edit.mismatch else "applied", edit.mismatch))
            except Refused as refusal:
                self.results.append(Result(item.id, "refused", refusal.message))

    def run(self, items: Sequence[ParsedFinding], *, is_decided: bool) -> None:
        todo: Sequence[ParsedFinding] = ()
        with suppress(_Stop):
            if not items or (self.stale and not _confirm(f"\nThis review is stale: {self.stale}. Go on with it?")):
                return
            todo = items if is_decided else self._ask_which(items)
            for number, item in enumerate(todo, 1):
                print_item(self.review, item, f"Finding {number} of {len(todo)}: ")
                self.results.append(self._decide(item))
        self.results += (Result(item.id, "not reached") for item in todo[len(self.results) :])

    def _ask_which(self, items: Sequence[ParsedFinding]) -> Sequence[ParsedFinding]:
        """Ask which findings to go through. An answer that is not understood selects none."""
        say(f"\n{counted(len(items), 'finding')}. Walk through all, blockers, warnings and up, or one reviewer's?")
        typed = _ask(f"{' / '.join(_SELECTIONS)} [done]: ").lower()
        selection = _SELECTION_ALIASES.get(typed, typed.partition(" ")[0])
        shown = replace(self.review, items=tuple(items))
        if selection == "reviewer":
            return filter_findings(shown, None, _choice(self.review.reviewers))
        return (
            filter_findings(shown, None if selection == "walk" else selection, None)
            if selection in _SELECTIONS[1:]
            else ()
        )

    def _decide(self, item: ParsedFinding) -> Result:
        options = ["apply"] * bool(item.fix) + ["defer", "skip", "discuss", "stop"]
        while True:
            try:
                choice = _choice(options)
                if result := self._apply(item) if choice == "apply" else self._leave_unapplied(item, choice):
                    return result
            except Refused as refusal:
                print_line(f"Refused: {refusal.message}.", "yellow")
                if choice == "apply":
                    after = self._leave_unapplied(item, _choice(["skip", "discuss", "stop"]))
                    return replace(after, outcome="refused", reason=refusal.message)

    def _apply(self, item: ParsedFinding) -> Result | None:
        """Returns None if the operator saw the diff and declined it."""
        edit = plan(self.project.private_git, self.review, item)
        while edit.mismatch:
            print_line(f"{edit.mismatch}, so applying it may do harm.", "yellow")
            if (choice := _choice(["force", "skip", "discuss", "stop"])) != "force":
                return replace(self._leave_unapplied(item, choice), reason=edit.mismatch)
            if _ask("This may overwrite your own edits. Type `yes force` to go on: ") == "yes force":
                break
        print_diff(edit.diff)
        if not _confirm(f"Write this to {edit.name}?"):
            return None
        edit.write()
        return Result(item.id, "applied with force" if edit.mismatch else "applied", edit.mismatch)

    def _leave_unapplied(self, item: ParsedFinding, choice: str) -> Result:
        if choice == "stop":
            raise _Stop
        if choice == "defer":
            return self._defer(item)
        if choice == "discuss":
            for body in dict.fromkeys(comment.body for comment in item.comments):
                say("\n" + "\n".join(f"> {line}" for line in body.split("\n")))
            say("\nQuoted, to paste into a reply.")
        return Result(item.id, "discussed" if choice == "discuss" else "skipped")

    def _defer(self, item: ParsedFinding) -> Result:
        repository = self.project.repository
        if self._keeps_deferrals is None:
            self._keeps_deferrals = _confirm(f"Keep deferred findings in {defer.DEFERRED}?")
        if not self._keeps_deferrals:
            return Result(item.id, "deferred", "not written down")
        is_new = not defer.exists(repository)
        defer.defer(repository, self.review, item)
        if is_new and not defer.is_ignored(repository) and _confirm(f"Add {defer.DEFERRED} to .gitignore?"):
            defer.ignore(repository)
        return Result(item.id, "deferred", f"in {defer.DEFERRED}")


def _ask(prompt: str) -> str:
    try:
        return input(printable(prompt)).strip()
    except (EOFError, KeyboardInterrupt):
        say()
        raise _Stop from None


def _confirm(question: str) -> bool:
    return _ask(f"{question} [y/N] ").lower() in ("y", "yes")


def _choice(options: Sequence[str]) -> str:
    """Ask until the answer is one of the options, or the beginning of exactly one."""
    while True:
        typed = _ask(f"{' / '.join(options)}: ").lower()
        fitting = [o for o in options if o.lower() == typed] or [o for o in options if o.lower().startswith(typed)]
        if typed and len(fitting) == 1:
            return fitting[0]
