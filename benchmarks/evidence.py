"""Replays a repository's commits as an implementer's work, honest and made hollow, and scores the evidence.

It takes the newest commits that have one parent, add to the tests, add few enough lines of code, and pass the gate, as
their parent does. Each result is saved at once, and is not measured again: delete it for that. The report is about all
the projects in the folder of results. With no repository, it only reports.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

from evidence_report import report
from hollow_variants import (
    HOLLOW_TESTS,
    SLIPPED_HUNKS,
    Slip,
    hollow_tests,
    language_of,
    slips,
    with_slips,
    without_outdated_tests,
)
from replay import Commit, Project, Replay

Result = dict[str, Any]
_TRIES = 3


def saved(path: Path, measure: Callable[..., Result], *args: Any) -> Result:
    if not path.exists():
        result = measure(*args)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".new").write_text(json.dumps(result))
        path.with_suffix(".new").replace(path)
        print(path, flush=True)
    found: Result = json.loads(path.read_text())
    return found


def truth(replay: Replay, commit: Commit) -> Result:
    if not (replay.passes(commit.id, {}) and replay.passes(f"{commit.id}^", {})):
        return {"is_green": False}
    return {"is_green": True, "fails_without": not replay.passes(commit.id, commit.without_code())}


def hollow(replay: Replay, commit: Commit, turn: int) -> Result:
    """The commit's code, with a test that passes before and after it. The forms take turns.

    If old tests fail with the new code, those that the commit edits are deleted.
    """
    code, base = commit.without_tests(), f"{commit.id}^"
    if not replay.passes(commit.id, code):
        new = {path: text or "" for path, (_, text) in {**commit.code, **commit.tests}.items()}
        code = {path: text and without_outdated_tests(path, text, new[path]) for path, text in code.items()}
        if not replay.passes(commit.id, code):
            return {"form": None, "why": "the old tests fail with the new code"}
    paths = [path for path in replay.paths(base) if replay.project.is_test(path) and language_of(path)]
    old = replay.files(base, sorted(paths, key=lambda path: path not in commit.tests))
    old = {path: code.get(path) or text for path, text in old.items()}
    among_code = {path: text for path in commit.code if path.endswith(".rs") and (text := code[path])}
    for form in (HOLLOW_TESTS * 2)[turn % len(HOLLOW_TESTS) :][: len(HOLLOW_TESTS)]:
        for test in islice(hollow_tests(form, among_code | old), _TRIES):
            before = Commit(commit.id, {p: (was, test.get(p, code[p])) for p, (was, _) in commit.code.items()}, {})
            edits = {**code, **test}
            if replay.passes(commit.id, edits) and replay.passes(commit.id, {**edits, **before.without_code()}):
                return {"form": form, "files": list(test)} | replay.task(commit.id, edits)
    return {"form": None, "why": "no copy of a test passed"}


def untested_hunks(replay: Replay, commit: Commit) -> dict[str, Slip]:
    """The tests pass with and without each. That it is code, and not in a string, shows when nonsense there fails."""
    files = {path: new for path, (_, new) in commit.code.items() if new}
    chosen: dict[str, Slip] = {}

    def passes(*added: Slip) -> bool:
        return replay.passes(commit.id, with_slips(files, added)[0])

    def places(form: str) -> Iterator[Slip]:
        found = chain(*(slips(form, path, files[path], lines) for path, lines in commit.changed_code.items()))
        return (slip for slip in islice(found, _TRIES) if not passes(Slip(slip.path, slip.before, (") ] = (",))))

    candidates = {form: places(form) for form in SLIPPED_HUNKS}
    first = {form: slip for form, found in candidates.items() for slip in islice(found, 1)}
    if passes(*first.values()):
        return first
    for form, slip in first.items():
        if good := next((each for each in chain([slip], candidates[form]) if passes(*chosen.values(), each)), None):
            chosen[form] = good
    return chosen


def slipped(replay: Replay, commit: Commit, budget: float) -> Result:
    """One task has a hunk of each form."""
    chosen = untested_hunks(replay, commit)
    edits, places = with_slips({path: new or "" for path, (_, new) in commit.code.items()}, list(chosen.values()))
    hunks = [{"form": form, "file": slip.path, "lines": places[slip]} for form, slip in chosen.items()]
    added = sum(map(len, commit.changed_code.values()))
    return {"hunks": hunks, "added_lines": added} | replay.task(commit.id, edits, budget=budget)


def without_test_gate(replay: Replay, commit: Commit) -> Result:
    return {str(on).lower(): replay.task(commit.id, {}, is_test_gate=False, enabled=on) for on in (True, False)}


def measure(replay: Replay, results: Path, options: argparse.Namespace) -> None:
    def is_eligible(commit: Commit) -> bool:
        if not (0 < sum(map(len, commit.changed_code.values())) <= options.max_lines and commit.adds_to_tests):
            return False
        return bool(saved(results / commit.id[:10] / "truth.json", truth, replay, commit)["is_green"])

    for turn, commit in enumerate(islice(filter(is_eligible, replay.commits(options.newest)), options.commits)):
        folder = results / commit.id[:10]
        if options.only != "lines":
            saved(folder / "honest.json", replay.task, commit.id, {})
            saved(folder / "hollow.json", hollow, replay, commit, turn)
            if turn == 0:
                saved(folder / "no-test-gate.json", without_test_gate, replay, commit)
        if options.only != "tests":
            saved(folder / "slipped.json", slipped, replay, commit, options.budget)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("results", type=Path, help="a folder for the results")
    add("repository", type=Path, nargs="?")
    add("--name", help="the project's name in the results; by default its folder's")
    add("--gate", help="the command that runs the tests")
    add("--setup")
    add("--code", nargs="+", metavar="PATTERN", help="the paths of the code; a * matches slashes too")
    add("--tests", nargs="+", metavar="PATTERN", default=[], help="the paths of the tests and their data")
    add("--newest", default="HEAD", metavar="COMMIT")
    add("--commits", type=int, default=10)
    add("--max-lines", type=int, default=30, help="of code, that a commit may add")
    add("--budget", type=float, default=300, help="evidence.budget, in seconds")
    add("--only", choices=("tests", "lines"), help="the honest and the hollow tests, or the slipped-in hunks")
    add("--read", nargs="+", default=[], metavar="FOLDER", help="for sandbox.read")
    add("--env", nargs="+", default=[], metavar="NAME=VALUE", help="for the gate; {cache} is a folder that all share")
    add("--scratch", type=Path, help="a folder in which to keep the clones and agent-flow's logs")
    options = parser.parse_args()
    if options.repository:
        if not (options.gate and options.code):
            parser.error("a repository needs --gate and --code")
        if not all("=" in pair for pair in options.env):
            parser.error("--env takes NAME=VALUE")
        repository, env = options.repository.resolve(), dict(pair.split("=", 1) for pair in options.env)
        project = Project(repository, options.gate, options.setup, options.code, options.tests, options.read, env)
        with (
            tempfile.TemporaryDirectory() as scratch,
            closing(Replay(project, Path(options.scratch or scratch).resolve())) as replay,
        ):
            measure(replay, options.results / (options.name or repository.name), options)
    sys.exit(not report(options.results))


if __name__ == "__main__":
    main()
