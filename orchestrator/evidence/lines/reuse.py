"""Which of an earlier round's answers still hold."""

from collections.abc import Iterator, Mapping, Sequence

from orchestrator.domain.model import Model
from orchestrator.evidence.lines.hunks import FileChange
from orchestrator.evidence.lines.plan import is_test, within_reach
from orchestrator.evidence.lines.source import WORD, Source
from orchestrator.evidence.lines.tally import Answer
from orchestrator.review.risk.languages import language_of

_BEGINS_A_DEFINITION = (b"@", b"#[", b"def ", b"async def ", b"class ", b"func ", b"function ", b"fn ", b"describe(")


class Answers(Model):
    """Kept from one round to the next."""

    head: str
    setting: str
    """A digest of the gates and of what they run in."""
    by_key: Mapping[str, Answer]


def still_true(
    answers: Mapping[str, Answer], since: Sequence[FileChange], code: Sequence[FileChange]
) -> dict[str, Answer]:
    """`since` is what has changed since they were found, but for documents. `code` is that of the whole change.

    A new test may notice what none did, and an edited one may have stopped noticing. Edited code may have begun or
    ceased to call a function, or to do its caller's work. Any other file, such as the runner's settings, may do all
    of these.
    """
    if any(within_reach(files)[1] for files in (since, code)):
        return {}
    has_new_tests = False
    mentioned: set[str] = set()
    edited: set[str] = set()
    for file in since:
        test_runs = _test_runs(file)
        if (file.hunks and not file.after.language) or not all(_only_adds_a_test(file, *run) for run in test_runs):
            return {}
        has_new_tests |= bool(test_runs)
        for hunk in () if is_test(file.path) else file.hunks:
            mentioned.add("")  # Code with no name may have to do with any other.
            above = range(hunk.new.start - 1, hunk.new.start) if hunk.new.start > 1 else hunk.new
            for source, lines in ((file.before, hunk.old), (file.after, hunk.new or above)):
                for name, words in _functions_on(source, lines):
                    edited.add(name)
                    mentioned |= words
    functions = (each for file in code for each in _functions_on(file.after, range(1, file.after.line_count + 1)))
    mentioned |= {name for name, words in functions if not edited.isdisjoint(words)}
    return {
        key: answer
        for key, answer in answers.items()
        if mentioned.isdisjoint(answer.names or [""]) and (answer.outcome == "noticed" or not has_new_tests)
    }


def _test_runs(file: FileChange) -> list[tuple[range, range]]:
    if is_test(file.path):
        return [(hunk.old, hunk.new) for hunk in file.hunks]
    before, after = file.before.test_lines, file.after.test_lines
    return [(old, new) for old, new in file.runs if before.intersection(old) or after.intersection(new)]


def _only_adds_a_test(file: FileChange, old: range, new: range) -> bool:
    """Lines added within a test may be a `return`, and a new decorator may skip it."""
    language = language_of(file.path)
    if not language or any(line in file.before.code_lines or line in file.before.test_lines for line in old):
        return False
    added = [file.after.line(line).strip() for line in new if file.after.tokens.get(line) or not is_test(file.path)]
    texts = [line.decode(errors="replace") for line in added if line]
    if any(map(language.skip.search, texts)) or file.path.endswith("conftest.py"):
        return False
    if file.old_content is None or not texts:
        return True
    begins = texts[0].encode().startswith(_BEGINS_A_DEFINITION) or language.test.match(texts[0])
    return bool(begins) and not texts[-1].startswith(("@", "#["))


def _functions_on(source: Source, lines: range) -> Iterator[tuple[str, set[str]]]:
    """The name and the words of each that the lines are in."""
    for scope in source.scopes_on(lines):
        yield scope.name, {word.decode() for word in WORD.findall(source.content[scope.start : scope.end])}
