"""A change between two commits, and what can be said about it without a model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from orchestrator.domain.model import Model

Risk = Literal["low", "medium", "critical"]
RISKS: tuple[Risk, ...] = ("low", "medium", "critical")
Trigger = Literal["many_files", "auth", "public_api", "migration", "wire_format", "release", "security_label"]
Exemption = Literal["lockfile", "generated", "binary"]
_Line_co = TypeVar("_Line_co", covariant=True)


class Lines(Protocol[_Line_co]):
    """Lines that can be counted, and read in order any number of times. They need not all be in memory at once."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[_Line_co]: ...


@dataclass(frozen=True)
class Edit:
    """One file's part of a diff, with its text."""

    path: str
    status: Literal["added", "modified", "deleted", "renamed"]
    old_path: str | None = None
    """Where a renamed file was."""
    content: str = ""
    """The new mode and blob id, which together identify the exact contents."""
    old_mode: str = ""
    added: Lines[tuple[int, str]] = ()
    """Each added line with its number in the new file."""
    removed: Lines[str] = ()
    binary: bool = False
    generated: bool = False
    link: str | None = None
    """The target, if the file is now a symlink."""
    patch: bytes = b""


@dataclass(frozen=True)
class Commit:
    subject: str
    files: tuple[str, ...]


class ChangedFile(Model):
    path: str
    status: Literal["added", "modified", "deleted", "renamed"] = "modified"
    old_path: str | None = None
    content: str = ""
    added: int = 0
    removed: int = 0
    exempt: Exemption | None = None
    """Why no reviewer has to cover it."""
    protected: bool = False
    risky: bool = False
    """Its path or its changed lines raised the risk."""


class Flag(Model):
    """Something that a reviewer and the operator should look at. It never quotes a secret."""

    kind: str
    detail: str
    file: str | None = None
    line: int | None = None


class Dependency(Model):
    name: str
    ecosystem: Literal["python", "npm", "go", "cargo"]
    file: str


class Classification(Model):
    """A change's risk and what to look out for, worked out with no model. Agents get it as `classification.json`."""

    risk_level: Risk = "low"
    reasons: tuple[str, ...] = ()
    files: tuple[ChangedFile, ...] = ()
    protected_paths: tuple[str, ...] = ()
    review_required: tuple[str, ...] = ()
    dependencies_added: tuple[Dependency, ...] = ()
    flags: tuple[Flag, ...] = ()
    triggers: tuple[Trigger, ...] = ()
    """Traits of the change for which the config may add reviewers."""


class HandEdit(Model):
    """A person turned the commit `old` into `new`. Each comes with its base, since they may have rebased."""

    old_base: str
    old: str
    base: str
    new: str


class Change(Model):
    """The commit that a round produced, and how it differs from the base."""

    base: str
    head: str
    tree: str
    classification: Classification = Classification()
    path_rules: str | None = None
    """A digest of the `[paths]` table that it was classified under."""
    delta: tuple[ChangedFile, ...] | None = None
    """What differs from the last reviewed commit, if there is one on this base."""
    left_out: tuple[str, ...] = ()
    """Files in the checkout that were not committed, each with the reason."""
    unresolved: tuple[str, ...] = ()
    """Files to which the change adds conflict markers."""
    untouched_conflicts: tuple[str, ...] = ()
    """Conflicts that have no markers, as in a binary or a deleted file, and are still as git left them."""
    not_docs: tuple[str, ...] = ()
    """In a gardener's change, the files that it may not touch."""
    by_hand: tuple[HandEdit, ...] = ()
    """What people have done to it so far."""
    brought_in: tuple[str, ...] = ()
    """The refs of the kept work that it has all of."""
    earlier_bases: tuple[str, ...] = ()
    """The other commits of the base that it has been built on, also in runs that were cut short."""


PASSES_ON_BASE = "it passes on the base too"
"""The detail of a passed gate, for a task that was to mend the base and finds nothing red there."""


class GateResult(Model):
    name: str
    outcome: Literal["passed", "flaky", "failed", "skipped", "advisory"]
    """`advisory` means that the gate failed, but is configured not to stop the round."""
    detail: str = ""
    log: str | None = None
    """The name of the artifact that holds a failure's output."""
    on_base: bool = False
    """It fails without the change too."""
