"""Reads what test runners print. Their output is the one thing that reaches us through any `make test`."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from orchestrator.domain.evidence import RunnerName as RunnerName
from orchestrator.domain.evidence import TestOutcome
from orchestrator.evidence.outline import Case

_BUILD_FAILURE = re.compile(
    r"^error: (could not compile|failed to (load|parse) manifest)|^FAIL\s+\S+ \[(build|setup) failed\]"
    r"|^\S+( -|:) error TS\d+:|Test suite failed to run|Failed Suites \d+|^(not ok \d+ -|✖) \S+\.[cm]?[jt]s\b(?! [a-z])"
    r"|^_+ ERROR collecting |^ERROR \S+\.py( - |$)|^ImportError while loading conftest|Failed to import test module",
    re.MULTILINE,
)
_PLACE = re.compile(r"(?<![\w./@-])([\w./@-]+\.(?:py|go|rs|[cm]?[jt]sx?))(?::|\(|\", line )(\d+)")
_RUST_WARNING = re.compile(r"^warning\b.*\n(?:.+\n)*", re.MULTILINE)
_ABSENT = re.compile(
    r"(?:cannot import name|module '[\w.]+' has no attribute|No module named) '(?:\w+\.)*(\w+)'"
    r"|(?<![\w$])([\w$]+)\)? is not a (?:function|constructor)"
)
_PNPM_SCRIPT = re.compile(r"^([\w.@][\w.@/-]* [\w:.-]+)(?:\$ .|: (?:Done|Failed)$)", re.MULTILINE)
"""Its first line or its last, since only the end of a long output is kept."""
_WORDS: dict[str, TestOutcome] = {
    **dict.fromkeys(("PASSED", "XPASS", "PASS", "ok", "✓", "√", "✔"), "passed"),
    **dict.fromkeys(("FAILED", "SUBFAILED", "FAIL", "ERROR", "not ok", "✕", "\u00d7", "✖", "●"), "failed"),
}
_WORST_FIRST: tuple[TestOutcome, ...] = ("failed", "error", "passed", "skipped")
_DURATION = r"(?: +\(?[\d.]+ ?m?s\)?)?"


@dataclass(frozen=True)
class Result:
    """One test, as a runner reports it."""

    file: str | None
    suites: tuple[str, ...]
    name: str
    outcome: TestOutcome


def _result(file: str | None, path: Sequence[str], word: str) -> Result:
    return Result(file, tuple(path[:-1]), path[-1], _WORDS.get(word, "skipped"))


def _pytest(output: str) -> Iterator[Result]:
    words, test = "PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS", r"(?P<file>\S+\.py)::(?P<path>[\w:.]+)"
    for pattern in (
        rf"^(?P<word>{words}|SUBFAILED)(?:[(\[].*?[)\]])? {test}",
        rf"^{test}(?:\[.*\])? (?P<word>{words})",
    ):
        for match in re.finditer(pattern, output, re.MULTILINE):
            yield _result(match["file"], match["path"].split("::"), match["word"])


def _unittest(output: str) -> Iterator[Result]:
    test = r"(?P<name>\w+) \((?P<id>[\w.]+)\)"
    for pattern in (rf"^(?P<word>FAIL|ERROR): {test}", rf"^{test}(?:\n.*)? \.\.\. (?P<word>ok|skipped|expected)"):
        for match in re.finditer(pattern, output, re.MULTILINE):
            *module, suite = match["id"].removesuffix(f".{match['name']}").split(".")
            if "_FailedTest" not in match["id"]:
                file = None if module in ([], ["__main__"]) else "/".join(module) + ".py"
                yield _result(file, (suite, match["name"]), match["word"])


def _jest(output: str) -> Iterator[Result]:
    file, is_listing, suites = None, False, list[str]()
    for line in output.split("\n"):
        depth = (len(line) - len(line.lstrip())) // 2 - 1
        if header := re.match(r" ?(?:PASS|FAIL) .*?(\S+\.\w+)(?: \(.*\))?$", line):
            file, is_listing = header[1], True
        elif failure := re.match(r"  ● (?!Test suite failed to run|Console$)(.+)", line):
            is_listing = False
            yield _result(file, failure[1].split(" \u203a "), "●")
        elif not line.strip():
            is_listing = False
        elif is_listing and (test := re.fullmatch(rf"([✓√✕\u00d7]|○ skipped|✎ todo) (.*?){_DURATION}", line.strip())):
            yield _result(file, (*suites[:depth], test[2]), test[1])
        elif is_listing:
            suites[depth:] = [line.strip()]


def _vitest(output: str) -> Iterator[Result]:
    pattern = rf"^ *([✓\u00d7↓]|FAIL) +(?:\S+ +)?(\S+\.\w+)(?::\d+:\d+)? > (.+?){_DURATION}$"
    for word, file, path in re.findall(pattern, output, re.MULTILINE):
        yield _result(file, path.split(" > "), word)


def _node(output: str) -> Iterator[Result]:
    """Its TAP and its `spec` reporter. Neither says which file a test is in."""
    suites: dict[int, str] = {}
    for line in output.partition("\n✖ failing tests:")[0].split("\n"):
        indent, text = len(line) - len(line.lstrip()), line.strip()
        if suite := re.fullmatch(r"(?:# Subtest:|▶) (.*)", text):
            suites = {at: name for at, name in suites.items() if at < indent} | {indent: suite[1]}
        elif test := re.fullmatch(rf"(ok|not ok|[✔✖﹣⚠])(?: \d+ -)? (.*?){_DURATION}( # .*)?", text):
            path = (*(name for at, name in suites.items() if at < indent), test[2])
            yield _result(None, [re.sub(r"\\([#\\])", r"\1", name) for name in path], "" if test[3] else test[1])


def _from_hook(runner: RunnerName, output: str) -> Iterator[Result]:
    """The lines that `hooks/node.cjs` adds."""
    for word, fields in re.findall(rf"# agent-flow {runner} (PASS|FAIL|SKIP) (\[.*\])$", output, re.MULTILINE):
        with suppress(ValueError):
            file, *path = map(str, json.loads(fields))
            if path:
                yield _result(file or None, path, word)


def _tape(output: str) -> Iterator[Result]:
    """Its TAP shows a test, a subtest and a comment alike, so only the hook can tell whose a failure is."""
    if reported := list(_from_hook("tape", output)):
        yield from reported
    elif re.search(r"^# ok$", output, re.MULTILINE) and not re.search(r"^not ok ", output, re.MULTILINE):
        for skip, name in re.findall(r"^# (?!(?:tests|pass|skip|todo) +\d+$|ok$)(SKIP |TODO )?(.+)", output, re.M):
            yield _result(None, (name,), skip or "ok")


def _mocha(output: str) -> Iterator[Result]:
    """Its own list has no files, so a failure there may be that of another test of the same name."""
    if reported := list(_from_hook("mocha", output)):
        yield from reported
    elif not re.search(r"^  \d+ failing$", output, re.MULTILINE):
        for word, name in re.findall(r"^ +([✔✓-]) (.+?)(?: \(\d+ms\))?$", output, re.MULTILINE):
            yield _result(None, (name,), word)


def _go(output: str) -> Iterator[Result]:
    pattern = r"^ *--- (PASS|FAIL|SKIP): (\S+)"
    for word, name in re.findall(pattern, output, re.MULTILINE):
        yield _result(None, name.split("/"), word)


def _cargo(output: str) -> Iterator[Result]:
    lines = re.findall(r"^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (ok|FAILED|ignored)", output, re.M)
    sections = dict(re.findall(r"^---- (.+) stdout ----\n((?:(?!---- ).*\n)*)", output, re.MULTILINE))
    for name, word in (*lines, *((name, "FAILED") for name in sections)):
        file, is_doctest, item = name.partition(" - ")
        if not is_doctest:
            yield _result(None, name.split("::"), word)
        elif "Couldn't compile the test" in sections.get(name, ""):
            yield Result(None if "AgentFlow" in item else file, (), item, "error")
        else:
            yield _result(None if "AgentFlow" in item else file, (item,), word)


@dataclass(frozen=True)
class _Runner:
    summary: str
    """A pattern for a line that it prints when it has run, and that no other runner does."""
    read: Callable[[str], Iterator[Result]]
    suffix: str


_PY, _JS = r"\.py$", r"\.[cm]?[jt]sx?$"
_RUNNERS: dict[RunnerName, _Runner] = {
    "pytest": _Runner(
        r"^=* ?\d+ (passed|failed|skipped|desel|error)\w*.* in [\d.]+s|^\S+ +\[100%\]$", _pytest, r"\.py$"
    ),
    "unittest": _Runner(r"^Ran \d+ tests? in ", _unittest, _PY),
    "jest": _Runner(r"^Test Suites: ", _jest, _JS),
    "vitest": _Runner(r"^ *Test Files  ", _vitest, _JS),
    "node": _Runner(r"^[#\u2139] duration_ms ", _node, _JS),
    "tape": _Runner(r"^# tests \d+\n# pass  \d+$", _tape, _JS),
    "mocha": _Runner(r"^  \d+ passing \(\d+\w+\)$", _mocha, _JS),
    "go": _Runner(r"^(ok  |FAIL)\t\S+\s", _go, r"\.go$"),
    "cargo": _Runner(r"^test result: ", _cargo, r"\.rs$"),
}


def plain_text(output: str) -> str:
    """`go test -json` wraps the usual lines, and so does `pnpm -r`."""

    def unwrapped(line: re.Match[str]) -> str:
        with suppress(ValueError):
            return str(json.loads(line[0]).get("Output", ""))
        return line[0]

    return re.sub(r'(?m)^\{"(?:Time|ImportPath)":.*\n', unwrapped, _by_package(output.replace("\r\n", "\n")))


def _by_package(output: str) -> str:
    """pnpm mixes the lines of a workspace's scripts, each after its folder and name. This sorts them apart."""
    scripts: dict[str, list[str]] = {name: [] for name in _PNPM_SCRIPT.findall(output)}
    if not scripts:
        return output
    others = []
    for line in output.split("\n"):
        script, _, text = line.partition(": ")
        if script in scripts:
            scripts[script].append(text)
        else:
            others.append(line)
    return "\n".join(chain(*scripts.values(), others))


def runners_in(output: str) -> list[RunnerName]:
    text = plain_text(output)
    return [name for name, runner in _RUNNERS.items() if re.search(runner.summary, text, re.MULTILINE)]


def can_run(runners: Sequence[RunnerName], file: str) -> bool:
    return any(re.search(_RUNNERS[name].suffix, file) for name in runners)


def results_in(output: str, runners: Sequence[RunnerName]) -> list[Result]:
    return [result for name in runners for result in _RUNNERS[name].read(plain_text(output))]


def outcome_of(case: Case, results: Sequence[Result]) -> TestOutcome | None:
    """The worst of its runs. A test in a mixin is reported under other classes, and a table's rows beneath it."""
    named = [r for r in results if case.is_called(r.name) or (case.name in r.suites and case.file.endswith(".rs"))]
    named = [r for r in named if r.file is None or not case.file or is_same_file(r.file, case.file)]
    in_suites = [r for r in named if set(case.suites) <= set(r.suites)]
    outcomes = {result.outcome for result in in_suites or named}
    return next((outcome for outcome in _WORST_FIRST if outcome in outcomes), None)


def is_same_file(one: str, other: str) -> bool:
    """Runners give paths from the root, from their own folder or from `/`."""
    shorter, longer = sorted((f"/{path.removeprefix('./').lstrip('/')}" for path in (one, other)), key=len)
    return longer.endswith(shorter)


def did_not_build(output: str) -> bool:
    """Whether some of the code could not be compiled or imported."""
    return bool(_BUILD_FAILURE.search(plain_text(output)))


def blamed_places(output: str) -> set[tuple[str, int]]:
    """The files and lines that errors and tracebacks name."""
    return {(path, int(line)) for path, line in _PLACE.findall(_RUST_WARNING.sub("", plain_text(output)))}


def absent_names(output: str) -> set[str]:
    """What a test asked a module for, and it did not have. Some runners notice that only when the test uses it."""
    return {python or javascript for python, javascript in _ABSENT.findall(output)}
