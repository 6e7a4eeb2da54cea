"""What each review decided, about which files and under which rules. It is kept so that nothing is paid for twice."""

import hashlib

from pydantic import TypeAdapter

from orchestrator import clock
from orchestrator.config.loading import FILE_NAME
from orchestrator.config.roles import FOLDER, prompt_files
from orchestrator.domain.model import Model
from orchestrator.domain.subjects import ReviewId
from orchestrator.project.project import Project
from orchestrator.standalone.options import ReviewOptions
from orchestrator.standalone.outcome import Outcome
from orchestrator.standalone.targets import ReviewSource

_ARTIFACT = "verdicts.json"
_MAX_VERDICTS = 100
"""For each target. An approval that has been forgotten only costs another review."""


class KeptVerdict(Model):
    base: str
    base_tree: str
    head: str = ""
    tree: str
    is_approval: bool
    is_of_the_rest: bool
    """It is a push's review, which leaves out what is approved, and so says nothing against that."""
    rules: str | None
    """A digest of the config, the prompts and the lenses."""
    builds_on_other_rules: bool = False
    """It read only what had changed since a review that had other rules."""
    has_evidence: bool
    at: float

    def is_wholly_under(self, rules: str) -> bool:
        return self.rules == rules and not self.builds_on_other_rules


_VERDICTS = TypeAdapter(list[KeptVerdict])


def rules_digest(project: Project, options: ReviewOptions) -> str:
    """Uncommitted work is judged by the checkout's own config, so its approval must not count if it edits that."""
    folder = project.settings.source.folder()
    files = {FILE_NAME: folder / FILE_NAME, **prompt_files(folder / FOLDER)}
    texts = sorted((name, file.read_bytes().replace(b"\r\n", b"\n")) for name, file in files.items() if file.is_file())
    return hashlib.sha256(ascii((texts, sorted(options.lenses))).encode()).hexdigest()


def record_verdict(project: Project, options: ReviewOptions, rules: str, outcome: Outcome) -> None:
    """`rules` is the digest from when the review began."""
    review, change = outcome.review, outcome.review.current_change
    if outcome.verdict == "incomplete" or review.target.scope == "case":
        return
    is_delta = review.panel is not None and review.panel.since is not None
    verdict = KeptVerdict(
        base=change.base,
        base_tree=project.private_git.tree_of(change.base),
        head=change.head,
        tree=change.tree,
        is_approval=outcome.verdict == "approve",
        is_of_the_rest=review.target.scope == "push" and not options.full,
        rules=rules,
        builds_on_other_rules=is_delta and not was_last_under(project, review.id, rules),
        has_evidence=options.evidence,
        at=clock.now(),
    )
    verdicts = [*_verdicts(project, review.id), verdict][-_MAX_VERDICTS:]
    project.store.put_artifact(review.id, _ARTIFACT, _VERDICTS.dump_json(verdicts))


def was_last_under(project: Project, review: ReviewId, rules: str) -> bool:
    return any(verdict.is_wholly_under(rules) for verdict in _verdicts(project, review)[-1:])


def all_verdicts(project: Project) -> list[KeptVerdict]:
    return [verdict for text in project.store.reviews.artifacts(_ARTIFACT) for verdict in _VERDICTS.validate_json(text)]


def known_outcome(source: ReviewSource, options: ReviewOptions) -> Outcome | None:
    """The target's last review, if the same panel has judged these very files under the same rules.

    Asking again would pay twice, and would let one ask until a reviewer withdraws its finding.
    """
    project, target = source.project, source.target
    last = project.store.reviews.of(target)
    if not (last and last.change and last.panel and last.verdict):
        return None
    project.choose_panel(options.lenses, has_claims=False)
    outcome, rules = Outcome(last, source.notes, source.caveat), rules_digest(project, options)
    is_the_same = (
        (last.change.base, last.change.tree) == (target.base, project.private_git.tree_of(target.head))
        and (target.scope == "working-tree" or last.change.head == target.head)  # Messages may hold criteria.
        and last.change.left_out == source.left_out
        and last.lenses == project.lenses()
        and (last.rules.evidence.enabled or not options.evidence)
        and not (options.full and last.panel.since)
        and (outcome.verdict == "incomplete" or any(v.rules == rules for v in _verdicts(project, last.id)[-1:]))
    )
    return outcome if is_the_same else None


def _verdicts(project: Project, review: ReviewId) -> list[KeptVerdict]:
    return _VERDICTS.validate_json(project.store.artifact(review, _ARTIFACT) or b"[]")
