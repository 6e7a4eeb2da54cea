"""Runs every check over a change and adds up the result."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from orchestrator.domain.changes import RISKS, ChangedFile, Classification, Edit, Exemption, Flag, Risk
from orchestrator.review.risk import (
    dependencies,
    disabled_checks,
    expected_values,
    paths,
    portability,
    secrets,
    test_config,
    weakened_tests,
)
from orchestrator.review.risk.file_versions import Read
from orchestrator.review.risk.patterns import Patterns
from orchestrator.review.risk.protected_paths import Protection
from orchestrator.review.risk.triggers import triggers

_MAX_REASONS = 10
_FILES_IN_A_REASON = 3
_FLAG_KINDS: dict[str, tuple[Risk, str]] = {
    "protected_path": ("critical", "protected path"),
    "secret": ("critical", "possible secret"),
    "outside_link": ("medium", "symlink out of the repository"),
    "dependency_added": ("medium", "dependency added"),
    "dependency_source": ("medium", "dependency source changed"),
    "manifest_unreadable": ("medium", "manifest cannot be parsed"),
    "test_deleted": ("medium", "test deleted"),
    "test_skipped": ("medium", "test skipped"),
    "assertion_removed": ("medium", "assertion removed or changed"),
    "assertion_trivial": ("medium", "assertion cannot fail"),
    "test_config": ("medium", "test configuration changed"),
    "check_disabled": ("medium", "check switched off"),
    "name_clash": ("medium", "names differ only in case"),
    "executable_lost": ("medium", "executable bit lost"),
    "line_ends": ("medium", "line ends changed"),
}


@dataclass(frozen=True)
class PathRules:
    """The `[paths]` table of the config, in gitignore syntax."""

    protected: Sequence[str] = ()
    review_required: Sequence[str] = ()
    critical: Sequence[str] = ()
    medium: Sequence[str] = ()


@dataclass(frozen=True)
class _Cause:
    level: Risk
    what: str
    file: str


def classify(
    edits: Sequence[Edit],
    rules: PathRules,
    *,
    read: Read,
    base_links: Mapping[str, str],
    head_paths: Collection[str] = (),
    labels: Sequence[str] = (),
    protect_ci: bool = False,
) -> Classification:
    """Classify a change.

    `read` gives a whole file's text, or None if it is absent. It is asked only about manifests and config
    files, once for each. `base_links` maps each symlink of the base commit to its target. `head_paths` are all
    the files that there are after the change.
    """
    read = cache(read)
    protection = Protection(rules.protected, base_links, edits, ci=protect_ci)
    review_required = Patterns(rules.review_required)

    def is_watched(path: str) -> bool:
        return paths.is_ci(path) or review_required.match(path)

    watched = [edit for edit in edits if any(map(is_watched, paths.sides(edit)))]
    protected = {edit.path: hits for edit in edits if (hits := protection.hits(edit))}
    added, dependency_flags = dependencies.compare(edits, read)
    flags = [
        *(flag for hits in protected.values() for flag in hits),
        *(flag for edit in edits for flag in secrets.flags(edit)),
        *protection.outside_links(),
        *dependency_flags,
        *weakened_tests.flags(edits),
        *expected_values.flags(edits),
        *portability.flags(edits, head_paths),
        *(flag for edit in edits for flag in test_config.flags(edit, read)),
        *(flag for edit in watched for flag in disabled_checks.flags(edit, read)),
    ]
    causes = [
        *(_Cause(*_FLAG_KINDS[flag.kind], flag.file) for flag in flags if flag.file),
        *_path_causes(edits, rules),
    ]
    risky = {cause.file for cause in causes} | protected.keys()
    files = [_summary(edit, protected=edit.path in protected, risky=edit.path in risky) for edit in edits]
    if files and all(file.exempt for file in files):
        # Exempting the whole change would let reviewers approve it with nothing read.
        sorts = ", ".join(sorted({str(file.exempt) for file in files}))
        detail = f"no source file changed ({sorts}), so a review can say little: check it yourself"
        flags.append(Flag(kind="no_source", detail=detail))
        files = [file.but(exempt=None) for file in files]
    flags += [
        Flag(kind="exempt", file=file.path, detail=f"{file.exempt}: no reviewer has to cover it")
        for file in files
        if file.exempt
    ]
    return Classification(
        risk_level=max((cause.level for cause in causes), key=RISKS.index, default="low"),
        reasons=_reasons(causes),
        files=tuple(files),
        protected_paths=tuple(dict.fromkeys(hit.file for hits in protected.values() for hit in hits if hit.file)),
        review_required=tuple(edit.path for edit in watched),
        dependencies_added=tuple(added),
        flags=tuple(flags),
        triggers=triggers(edits, labels),
    )


def _path_causes(edits: Sequence[Edit], rules: PathRules) -> Iterator[_Cause]:
    configured: list[tuple[Risk, str, Patterns]] = [
        ("critical", "matches paths.critical", Patterns(rules.critical)),
        ("medium", "matches paths.medium", Patterns(rules.medium)),
        ("medium", "matches paths.review_required", Patterns(rules.review_required)),
    ]
    for edit in edits:
        for path in paths.sides(edit):
            for level, what, patterns in configured:
                if patterns.match(path):
                    yield _Cause(level, what, edit.path)
            for area in paths.sensitive_areas(path):
                if paths.is_test(path):
                    yield _Cause("medium", f"tests of {area}", edit.path)
                else:
                    yield _Cause("critical", f"touches {area}", edit.path)
            if paths.is_ci(path):
                yield _Cause("medium", "touches CI", edit.path)


def _summary(edit: Edit, *, protected: bool, risky: bool) -> ChangedFile:
    return ChangedFile(
        path=edit.path,
        status=edit.status,
        old_path=edit.old_path,
        content=edit.content,
        added=len(edit.added),
        removed=len(edit.removed),
        exempt=_exemption(edit),
        protected=protected,
        risky=risky,
    )


def _exemption(edit: Edit) -> Exemption | None:
    # Check the old name too. Otherwise renaming code to a lockfile's name would hide its removal from review.
    if all(map(paths.is_lockfile, paths.sides(edit))):
        return "lockfile"
    if edit.generated:
        return "generated"
    return "binary" if edit.binary else None


def _reasons(causes: Sequence[_Cause]) -> tuple[str, ...]:
    """One line for each kind of cause, the most severe first."""
    files: dict[str, list[str]] = defaultdict(list)
    for cause in sorted(causes, key=lambda cause: -RISKS.index(cause.level)):
        files[cause.what].append(cause.file)
    lines = [
        f"{what}: {', '.join(_shortened(list(dict.fromkeys(named)), _FILES_IN_A_REASON))}"
        for what, named in files.items()
    ]
    return tuple(_shortened(lines, _MAX_REASONS))


def _shortened(items: list[str], most: int) -> list[str]:
    return items if len(items) <= most else [*items[:most], f"and {len(items) - most} more"]
