"""All that can be said of a commit from its diff. A round and a landing both ask it."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from orchestrator.config.settings import Config
from orchestrator.domain.changes import Change, Edit, Flag
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line
from orchestrator.execution.classify import Classifier
from orchestrator.project.service import service
from orchestrator.review.conflict_markers import example_flags, leaves_conflict
from orchestrator.workspace import diffs
from orchestrator.workspace.attributes import Attributes
from orchestrator.workspace.private_git import PrivateGit

DOCUMENT = re.compile(r"(?i).*\.(md|markdown|rst|adoc)|(.*/)?README(\.txt)?|docs?/(?!.*requirements).*\.txt")


@service
class Inspector:
    task: Task
    config: Config
    private_git: PrivateGit

    @property
    def classifier(self) -> Classifier:
        return Classifier(self.private_git, self.config, self.task.spec.labels, protect_ci=self.task.on_forge)

    def edits(self, base: str, head: str) -> Sequence[Edit]:
        """Raises ChangeTooLarge."""
        return diffs.edits(self.private_git, base, head, self.config.limits.change_size)

    def inspect(self, base: str, head: str, conflicts: Collection[str] = (), merged: str | None = None) -> Change:
        """`conflicts` are those that the round began with, in the commit `merged`."""
        task, edits = self.task, self.edits(base, head)
        classification = self.classifier.classify(edits, base, head)
        suspect = {*conflicts, *(task.change.unresolved if task.change else ())}
        at_base = partial(self.private_git.text, base)
        unresolved = tuple(e.path for e in edits if leaves_conflict(e, at_base, had_conflict=e.path in suspect))
        if examples := tuple(example_flags(edit for edit in edits if edit.path not in unresolved)):
            classification = classification.but(flags=(*classification.flags, *examples))
        if moves := tuple(self._possible_moves_from_filter(base, edits)):
            classification = classification.but(flags=(*classification.flags, *moves))
        untouched = self._untouched(dict.fromkeys(conflicts, merged or head), head)
        return Change(
            base=base,
            head=head,
            tree=self.private_git.tree_of(head),
            classification=classification,
            path_rules=self.config.path_rules,
            not_docs=tuple(edit.path for edit in edits if task.role == "gardener" and not _is_documentation(edit)),
            unresolved=unresolved,
            untouched_conflicts=tuple(path for path in untouched if path not in unresolved),
        )

    def _possible_moves_from_filter(self, base: str, edits: Sequence[Edit]) -> Iterator[Flag]:
        """Nothing ties an encrypted file to a new one with another name and other contents, so a person must look."""
        if added := [one_line(edit.path) for edit in edits if edit.status == "added"]:
            deleted = [edit.path.encode() for edit in edits if edit.status == "deleted"]
            detail = f"it had a git filter and is deleted; see that it is not now unfiltered in {listing(added)}"
            for path in Attributes(self.private_git, base).values("filter", deleted):
                yield Flag(kind="filter_lost", detail=detail, file=path.decode())

    def _untouched(self, conflicts: dict[str, str], head: str) -> list[str]:
        """Those of these conflicts, and of earlier rounds', that are still as the merge left them."""
        earlier, entries = self.task.change, self.private_git.entries
        left_in = (dict.fromkeys(earlier.untouched_conflicts, earlier.head) if earlier else {}) | conflicts
        return [path for path, commit in left_in.items() if entries(commit).get(path) == entries(head).get(path)]


def _is_documentation(edit: Edit) -> bool:
    plain_file = edit.content.startswith(("100644", "000000"))
    return plain_file and all(DOCUMENT.fullmatch(path) for path in (edit.path, edit.old_path or edit.path))
