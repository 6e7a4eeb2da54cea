"""The experiments for a change, in the order in which to run them."""

import hashlib
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from orchestrator.domain.changes import Edit
from orchestrator.evidence import syntax
from orchestrator.evidence.file_kinds import KindOf, kind_of
from orchestrator.evidence.lines.conditions import condition_mutations
from orchestrator.evidence.lines.hunks import FileChange, Hunk
from orchestrator.evidence.lines.mutation import Mutation, Splice, apply
from orchestrator.evidence.lines.parts import Part, parts
from orchestrator.evidence.lines.source import WORD
from orchestrator.review.risk import paths

_MOST_PARSED_LINES = 20_000
_MOST_READ_LINES = 60_000
"""Each takes about a kilobyte while the experiments run."""
REVERTED = "this reverted"
_ONLY_TYPES = re.compile(r"(^|/)py\.typed$|\.(pyi|d\.[cm]?ts)$")


class Stage(IntEnum):
    HUNK = 0
    """One for each hunk, so that a short budget still touches them all."""
    BLOCK = 1
    STATEMENT = 2
    DETAIL = 3


@dataclass(frozen=True, eq=False)
class Experiment:
    file: FileChange
    stage: Stage
    span: range
    """If the tests pass, the changed lines in here are unchecked."""
    mutations: Sequence[Mutation]
    """The first that builds is the one that counts."""
    part: Part | None = None
    """What a failure pins."""
    is_revert: bool = False
    key: str = ""
    """The same in a later round, wherever the lines are then, unless the function around them is edited."""
    names: tuple[str, ...] = ()
    """Those of the functions that it edits. One is empty for code with no name."""


@dataclass(frozen=True)
class Plan:
    experiments: Sequence[Experiment]
    parts: dict[str, list[Part]]
    files: Sequence[FileChange]
    unread: Sequence[FileChange]
    """Those that there was no room for. They get no experiment."""

    @property
    def is_whole(self) -> bool:
        """False if some code was too large to parse, and so is only reverted, or even to read."""
        return not self.unread and all(file.is_taken_apart for file in self.files)


def is_test(path: str, kind_of: KindOf = kind_of) -> bool:
    return kind_of(path) in ("test", "test_data")


def is_prose(path: str) -> bool:
    return kind_of(path) == "document" or posixpath.basename(path) == ".gitignore"


def is_code(edit: Edit, kind_of: KindOf = kind_of) -> bool:
    """Whether it leaves lines in the head that tests could be expected to check."""
    path = edit.path
    if edit.status == "deleted" or edit.binary or edit.generated or not edit.content.startswith("100"):
        return False
    return not (is_test(path, kind_of) or is_prose(path) or paths.is_lockfile(path) or _ONLY_TYPES.search(path))


def plan(files: Sequence[FileChange]) -> Plan:
    files, unread = within_reach(files)
    files = [file for file in files if file.hunks]
    mentions = Counter(word for file in files for word in WORD.findall(file.new_content))
    found = {}
    experiments: list[Experiment] = []
    for file in files:
        found[file.path] = _parts(file)
        experiments += _with_keys(_experiments(file, found[file.path], mentions))
    return Plan(sorted(experiments, key=_urgency), found, files, unread)


def within_reach(files: Sequence[FileChange]) -> tuple[list[FileChange], list[FileChange]]:
    """The files to look at, and the rest. No budget has room for all the mutants of a huge change."""
    chosen, rest = [], []
    room_to_parse, room_to_read = _MOST_PARSED_LINES, _MOST_READ_LINES
    for file in sorted(files, key=lambda file: not file.is_risky):
        to_parse = file.size if syntax.language_of(file.path) else 0
        if file.size > room_to_read:
            rest.append(file)
            continue
        room_to_read -= file.size
        if to_parse > room_to_parse:
            chosen.append(replace(file, parse=False))
        else:
            room_to_parse -= to_parse
            chosen.append(file)
    return chosen, rest


def _urgency(experiment: Experiment) -> tuple[int, ...]:
    """Outer parts go first, because if no test notices one, nothing inside it needs a run."""
    file, depth = experiment.file, experiment.part.depth if experiment.part else 0
    return experiment.stage, not file.is_risky, not file.after.language, depth, -len(experiment.span)


def _parts(file: FileChange) -> list[Part]:
    """Every changed line of code is in one."""
    changed = {line for hunk in file.hunks for line in hunk.lines}
    found = parts(file.after, changed)
    rest = changed.difference(*(part.lines for part in found))
    return found + [Part(range(line, line + 1), lines={line}) for line in sorted(rest)]


def _experiments(file: FileChange, found: Sequence[Part], mentions: Counter[bytes]) -> Iterator[Experiment]:
    on_line: dict[int, list[Part]] = {}
    for part in found:
        for line in part.lines:
            on_line.setdefault(line, []).append(part)
    openers = set()
    for hunk in file.hunks:
        inside = list(dict.fromkeys(part for line in hunk.lines for part in on_line[line]))
        mutable = [part for part in inside if part.mutations]
        is_needed = _adds_a_name_in_use(file, hunk, mentions)
        if is_needed and mutable:
            openers.add(max(mutable, key=lambda part: len(part.span)))
        else:
            yield _revert(file, hunk, None if is_needed else _pinned_by_revert(file, hunk, inside))
        if len(hunk.lines) > 1:
            for line, splice in file.edited_lines(hunk):
                part = on_line[line][0]
                sole = part if part.lines == {line} and not part.mutations else None
                reverted = [Mutation("this line reverted", (splice,))]
                yield Experiment(file, Stage.DETAIL, range(line, line + 1), reverted, sole, is_revert=True)
    for part in found:
        if part.mutations:
            stage = Stage.HUNK if part in openers else Stage.BLOCK if part.is_block else Stage.STATEMENT
            yield Experiment(file, stage, part.span, part.mutations, part)
    for line, mutation in condition_mutations(file):
        yield Experiment(file, Stage.DETAIL, range(line, line + 1), [mutation])


def _revert(file: FileChange, hunk: Hunk, pinned: Part | None) -> Experiment:
    if hunk.lines:
        span, what = hunk.new, REVERTED
    else:
        line = max(min(hunk.new.start, file.after.line_count), 1)
        span, what = range(line, line + 1), "the code that was removed here put back" if hunk.old else REVERTED
    return Experiment(file, Stage.HUNK, span, [Mutation(what, (file.revert(hunk),))], pinned, is_revert=True)


def _pinned_by_revert(file: FileChange, hunk: Hunk, inside: Sequence[Part]) -> Part | None:
    """A hunk that the tests miss when it is reverted may still hold untested code, unless it is all one part.

    Nor may they have failed only because other code came back, if the part can be broken by itself to find out.
    """
    own = [part for part in inside if part.mutations or not part.holds_others] or inside
    if len(own) != 1 or not own[0].lines.issubset(hunk.new):
        return None
    return None if own[0].mutations and file.replaces_other_code(hunk) else own[0]


def _adds_a_name_in_use(file: FileChange, hunk: Hunk, mentions: Counter[bytes]) -> bool:
    """Whether it only adds definitions, which others use or a test imports. To revert it would only lose the names."""
    if file.old_content is None:
        return True
    after = file.after
    if not after.rules or any(line in file.before.code_lines for line in hunk.old):
        return False
    start, end = after.offset(hunk.new.start), after.offset(hunk.new.stop)
    here = Counter(WORD.findall(after.text(hunk.new)))
    scopes = after.scopes_on(hunk.new)
    names = [scope.name.encode() for scope in scopes if scope.name and start <= scope.start and scope.end <= end]
    return any(mentions[name] > here[name] for name in names)


def _with_keys(experiments: Iterator[Experiment]) -> Iterator[Experiment]:
    seen: Counter[str] = Counter()
    for experiment in experiments:
        source, splices = experiment.file.after, experiment.mutations[0].splices
        start, end, text = splices[-1]
        scopes = source.scopes_on(experiment.span)
        place = [(scope.digest, start - scope.start) for scope in scopes]
        facts = (source.path, place, source.content[start:end], text, experiment.is_revert)
        key = hashlib.sha256(repr(facts).encode()).hexdigest()[:20]
        seen[key] += 1
        yield replace(experiment, key=f"{key}-{seen[key]}", names=tuple(scope.name for scope in scopes))


def mutant(file: FileChange, splices: Sequence[Splice]) -> bytes | None:
    """The file's new contents, or None if they do not parse."""
    source = file.after
    if not (source.language and source.rules and source.root):
        return apply(source.content, splices)
    content = apply(source.content, splices)
    content = apply(content, source.rules.prelude(content))
    # The grammar may not know the newest syntax. Then only the runner can say.
    return content if source.root.has_error or not syntax.parse(source.language, content).has_error else None


def harmless_edits(files: Sequence[FileChange]) -> dict[str, bytes]:
    """Mutants that behave as the head does. A gate that fails on these judges the text, and not what the code does."""
    edits = {}
    for file in files:
        if rules := file.after.rules:
            end = len(file.new_content)
            edits[file.path] = mutant(file, [Splice(end, end, rules.harmless.encode())]) or file.new_content
    return edits
