"""A changed file, and those of its hunks that change code."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.evidence import syntax
from orchestrator.evidence.lines.mutation import Splice
from orchestrator.evidence.lines.source import Source


@dataclass(frozen=True)
class Hunk:
    """Adjacent changed lines, with none of the context that git prints around them."""

    old: range
    new: range
    lines: tuple[int, ...]
    """The new lines that are code. There are none if code was only taken out."""


@dataclass(frozen=True)
class FileChange:
    path: str
    old_content: bytes | None
    """None for a new file."""
    new_content: bytes
    runs: Sequence[tuple[range, range]]
    """The old and the new lines of each stretch of changed lines."""
    is_risky: bool = False
    parse: bool = True

    @property
    def size(self) -> int:
        """Its removed and added lines."""
        return sum(len(old) + len(new) for old, new in self.runs)

    @property
    def is_taken_apart(self) -> bool:
        """False if it is in a language that is parsed, but was too large for that."""
        return self.after.language == syntax.language_of(self.path)

    @cached_property
    def before(self) -> Source:
        return Source(
            self.path, self.old_content or b"", (line for old, _ in self.runs for line in old), parse=self.parse
        )

    @cached_property
    def after(self) -> Source:
        return Source(self.path, self.new_content, (line for _, new in self.runs for line in new), parse=self.parse)

    @cached_property
    def hunks(self) -> list[Hunk]:
        return [
            Hunk(old, new, self._new_code(old, new))
            for old, new in self.runs
            if _tokens(self.before, old) != _tokens(self.after, new)
        ]

    def _new_code(self, old: range, new: range) -> tuple[int, ...]:
        """A line that was only indented anew is left out, unless nothing else has changed."""
        code = [line for line in new if line in self.after.code_lines]
        unmatched, changed = Counter(_words(self.before, line) for line in old), []
        for line in code:
            words = _words(self.after, line)
            unmatched[words] -= 1
            if unmatched[words] < 0:
                changed.append(line)
        return tuple(changed or code)

    def replaces_other_code(self, hunk: Hunk) -> bool:
        """Whether its old lines are more than an earlier form of its new ones."""
        old = [_words(self.before, line)[:1] for line in hunk.old if line in self.before.code_lines]
        new = [_words(self.after, line)[:1] for line in hunk.new if line in self.after.code_lines]
        return bool(old) and old != new

    def revert(self, hunk: Hunk) -> Splice:
        """Tests in the same file stay as the change has them. Without them, any revert would pass."""
        before, after = self.before, self.after
        restored = b"".join(before.line(line) for line in hunk.old if line not in before.test_lines)
        tests = b"".join(after.line(line) for line in hunk.new if line in after.test_lines)
        text = restored + b"\n" + tests if tests else restored
        return Splice(after.offset(hunk.new.start), after.offset(hunk.new.stop), text)

    def edited_lines(self, hunk: Hunk) -> Iterator[tuple[int, Splice]]:
        """Each new line that begins as just one of the old lines does, and how to put that one back."""
        before, after = self.before, self.after
        olds, news = _by_beginning(before, hunk.old), _by_beginning(after, hunk.lines)
        for beginning, (line, *others) in news.items():
            if not others and len(olds.get(beginning, ())) == 1:
                start = after.offset(line + 1) - len(after.line(line).lstrip())
                yield line, Splice(start, after.offset(line + 1), before.line(olds[beginning][0]).lstrip())


def _tokens(source: Source, lines: range) -> list[bytes]:
    return [token for line in lines for token in source.tokens.get(line, ())]


def _words(source: Source, line: int) -> tuple[bytes, ...]:
    return tuple(token for token in source.tokens.get(line, ()) if not token.startswith(b"\0"))


def _by_beginning(source: Source, lines: Sequence[int]) -> dict[tuple[bytes, ...], list[int]]:
    found: dict[tuple[bytes, ...], list[int]] = {}
    for line in lines:
        if line in source.code_lines:
            words = _words(source, line)
            length = next((index for index, word in enumerate(words) if word in (b"=", b":=", b":")), 2)
            found.setdefault(words[:length], []).append(line)
    return found
