"""Holds the forge's rules, for the base and for the tasks' branches, against what a task will do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.config.settings import Config
from orchestrator.domain.text import listing, one_line
from orchestrator.forges.access import BranchRule, Pattern
from orchestrator.forges.models import OUR_CHECK, BranchProtection
from orchestrator.project.doctor_check import DoctorCheck

TASK_BRANCH = "agent/task-1"
"""Stands for them all."""
_TASKS = "agent/task-*"
_STOP_A_PUSH = {
    "creation": "restricts creating them",
    "update": "restricts updating them",
    "pull_request": "requires a pull request to change them",
    "merge_queue": "requires a merge queue to change them",
    "required_status_checks": "requires checks before a push to them",
    "required_deployments": "requires a deployment before a push to them",
    "workflows": "requires workflows before a push to them",
    "code_scanning": "requires code scanning before a push to them",
}
_HOLD_A_MERGE = {
    "require_code_owner_review": "a code owner's approving review, where the change touches their files",
    "require_last_push_approval": "an approving review of the last push, by somebody else than who pushed",
    "required_deployments": "a successful deployment to {}, which your CI must start",
    "code_scanning": "results of code scanning",
}
_LIMIT_A_CHANGE = {
    "file_path_restriction": "touches {}",
    "file_extension_restriction": "has a file that ends in {}",
    "max_file_size": "has a file of over {} MB",
    "max_file_path_length": "has a path of over {} characters",
}


@dataclass(frozen=True)
class Commits:
    """How those that a task pushes will be made."""

    author_email: str
    committer_email: str
    are_signed: bool
    squash_email: str | None
    """The committer of the forge's own commit on the base, where that is known."""
    are_replaced: bool = False
    """The base is merged into by a rebase, for which a forced push puts one commit in their place."""


def check_task_branches(rules: Sequence[BranchRule], config: Config, commits: Commits) -> Iterator[DoctorCheck]:
    advice = f"Exclude {_TASKS} from that ruleset, or let the token's account bypass it."
    for rule in rules:
        if rule.kind in _STOP_A_PUSH:
            yield _failed(f"A rule for {_TASKS} {_STOP_A_PUSH[rule.kind]}. {advice}")
        elif rule.kind == "non_fast_forward" and commits.are_replaced:
            problem = f"A rule for {_TASKS} blocks forced pushes, and a merge by rebase needs one"
            yield _failed(f"{problem}. Allow squash merges. Or: {advice}")
        elif rule.kind == "branch_name_pattern" and rule.pattern:
            yield from _check_value(f"The name of {_TASKS}", rule.pattern, TASK_BRANCH, advice)
        elif rule.kind == "required_linear_history":
            yield _warning(f"{_TASKS} must have a linear history, so a task cannot take in a newer base. {advice}")
        elif rule.kind in _LIMIT_A_CHANGE:
            what = _LIMIT_A_CHANGE[rule.kind].format(listing(map(one_line, rule.values), 10))
            yield _warning(f"No change can be pushed that {what}. Say so in the project's guidance for agents.")
        elif rule.kind == "required_signatures" and not commits.are_signed:
            yield _unsigned(_TASKS)
    yield from _check_commits(_TASKS, rules, config, commits)


def check_base(
    base: str, protection: BranchProtection, rules: Sequence[BranchRule], config: Config, commits: Commits
) -> Iterator[DoctorCheck]:
    """GitHub holds every commit of a pull request to the base's rules, even if they are squashed."""
    if protection.signed_commits and not commits.are_signed:
        yield _unsigned(base)
    yield from _check_commits(base, rules, config, commits)
    if config.merge.policy != "never":
        yield from _check_merge(base, protection, rules, config, commits)


def _check_merge(
    base: str, protection: BranchProtection, rules: Sequence[BranchRule], config: Config, commits: Commits
) -> Iterator[DoctorCheck]:
    by_hand, wanted = 'or set merge.policy = "never" and merge by hand.', config.merge.method
    if not protection.can_merge or any(rule.kind == "update" for rule in rules):
        yield _failed(f"The token's account may not merge into {base}. Allow it, {by_hand}")
    if (method := protection.method_for(wanted)) is None:
        allowed = listing(protection.methods) or "no method"
        why = ", since its history must be linear" if protection.linear_history else ""
        why += ", and a rebase cannot be signed" if protection.signed_commits else ""
        yield _failed(f"merge.method is {wanted}, but {base} allows {allowed}{why}. Change one of them, {by_hand}")
    elif method != wanted:
        yield _warning(f"merge.method is {wanted}, but the rules of {base} will have changes merged by {method}.")
    if protection.merge_queue:
        yield from _check_queue(base, protection)
    if config.merge.policy == "auto" and protection.approvals:
        yield _warning(f"{base} requires approving reviews, so nothing can merge by itself.")
    for rule in rules:
        if rule.kind in _HOLD_A_MERGE:
            what = _HOLD_A_MERGE[rule.kind].format(listing(map(one_line, rule.values), 10))
            yield _warning(f"An approved change will wait, because {base} also requires {what}.")
        elif rule.kind == "committer_email_pattern" and rule.pattern and commits.squash_email and method == "squash":
            advice = "GitHub makes a squashed commit under that address, so the rule must allow it."
            yield from _check_value(f"A committer's address on {base}", rule.pattern, commits.squash_email, advice)


def _check_queue(base: str, protection: BranchProtection) -> Iterator[DoctorCheck]:
    """Our status is all that makes the queue wait for the gates."""
    changes = [
        *[f"add the status {OUR_CHECK} to its required checks"] * (OUR_CHECK not in protection.checks),
        *["have the queue require all of its entries to pass"] * protection.queue_checks_only_last,
    ]
    if changes:
        problem = f"The merge queue of {base} can land a tree that your gates never ran on"
        yield _warning(f"{problem}. To prevent that, {' and '.join(changes)}.")


def _check_commits(where: str, rules: Sequence[BranchRule], config: Config, commits: Commits) -> Iterator[DoctorCheck]:
    emails = {
        "commit_author_email_pattern": ("An author's", commits.author_email),
        "committer_email_pattern": ("A committer's", commits.committer_email),
    }
    for rule in rules:
        if rule.pattern and rule.kind in emails:
            whose, email = emails[rule.kind]
            advice = "Allow that address in the rule, or let the token's account bypass it."
            yield from _check_value(f"{whose} address on {where}", rule.pattern, email, advice)
        elif rule.pattern and rule.kind == "commit_message_pattern":
            yield from _check_message(f"A commit message on {where} {rule.pattern}.", rule.pattern, config, commits)


def _check_message(demand: str, pattern: Pattern, config: Config, commits: Commits) -> Iterator[DoctorCheck]:
    """A message cannot be known beforehand, so `commit.subject` has to hold it to the same rule."""
    signed_off = f"A subject\n\nSigned-off-by: A Name <{commits.author_email}>"
    if not pattern.negate and "Signed-off-by" in pattern.pattern and pattern.allows(signed_off):
        yield from [] if config.commit.signoff else [_failed(f"{demand} Set commit.signoff = true.")]
        return
    regex = rf"^(?!.*(?:{pattern.regex}))" if pattern.negate else pattern.regex
    if config.commit.subject is None:
        yield (_warning if pattern.negate else _failed)(f"{demand} Set commit.subject = '{regex}'.")
    elif config.commit.subject != regex:
        yield _warning(f"{demand} Make sure that commit.subject, which differs, allows nothing else.")


def _check_value(what: str, pattern: Pattern, value: str, advice: str) -> Iterator[DoctorCheck]:
    if (allowed := pattern.allows(value)) is None:
        yield _warning(f"{what} {pattern}, which could not be tried here. See that {value} does.")
    elif not allowed:
        yield _failed(f"{what} {pattern}, which rules out {value}. {advice}")


def _unsigned(where: str) -> DoctorCheck:
    return _failed(f"Commits on {where} must be signed. Set commit.sign = true, with a key that the forge knows.")


def _failed(detail: str) -> DoctorCheck:
    return DoctorCheck("protection", "failed", one_line(detail, 600))


def _warning(detail: str) -> DoctorCheck:
    return DoctorCheck("protection", "warning", one_line(detail, 600))
