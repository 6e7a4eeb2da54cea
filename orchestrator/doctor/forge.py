"""Checks that the forge will let a task through, from its issue to its merge. They leave nothing behind there."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from orchestrator.config.forge import ForgeConfig
from orchestrator.config.settings import Config
from orchestrator.doctor.branch_rules import TASK_BRANCH, Commits, check_base, check_task_branches
from orchestrator.domain.errors import FlowError, ForgeRefused
from orchestrator.domain.text import listing, one_line
from orchestrator.forges.access import RepositorySettings
from orchestrator.forges.models import BranchProtection
from orchestrator.project.committer import must_sign
from orchestrator.project.doctor_check import DoctorCheck
from orchestrator.project.project import Project

if TYPE_CHECKING:
    from orchestrator.forges.base import Forge

_FINE_GRAINED = (
    "A fine-grained token must be made for the repository's owner by a member, and may need approval. "
    "An outside collaborator needs a classic one."
)


def check_forge(project: Project, config: Config) -> Iterator[DoctorCheck]:
    """For `doctor`, to which a forge that is down is a failure too."""
    if config.forge is None:
        return
    try:
        yield from check_for_tasks(project, config, config.forge, project.base_branch(config.base))
    except FlowError as error:
        yield DoctorCheck("forge", "failed", error.message)
    secret = config.forge.webhook_secret_env
    if secret and not os.environ.get(secret, "").strip():
        yield DoctorCheck("webhooks", "failed", f"{secret} is not set.")


def check_for_tasks(project: Project, config: Config, table: ForgeConfig, base: str) -> Iterator[DoctorCheck]:
    """Raises ForgeUnavailable if the forge cannot tell just now, and SetupError if the other checks are pointless."""
    forge = project.forge(table)
    settings, remote = _writable_repository(forge), project.remote(table)
    where = f"{settings.name} on {forge.address.url} ({forge.address.kind}), as {forge.me}"
    try:
        remote.require_push_access()
    except ForgeRefused as error:
        advice = f"Give that account write access, and its token the right to write contents. {_hint(forge)}"
        raise ForgeRefused(f"{where}, who cannot push. {advice}({error.message})") from None
    tip = remote.tip(base)
    yield DoctorCheck("forge", "ok", f"{where}; {base} is at {tip[:12]}; the label is {table.label}")
    protection = forge.protection(base)
    yield from _check_settings(forge, settings, table.label)
    yield from _check_token(forge, base, tip, protection)
    commits = _commits(project, config, forge, protection)
    yield from check_task_branches(forge.rules(TASK_BRANCH), config, commits)
    yield from check_base(base, protection, forge.rules(base, merging=True), config, commits)
    yield _describe(protection, base)


def _writable_repository(forge: Forge) -> RepositorySettings:
    repo = forge.address.repo
    try:
        settings = forge.settings()
    except ForgeRefused as error:
        if error.status != 404:
            raise
        raise ForgeRefused(f"{repo} does not exist, or the token cannot see it. {_hint(forge)}".strip()) from None
    if settings.is_read_only:
        raise ForgeRefused(f"{repo} is archived or a mirror, so nothing can be pushed to it.")
    if not settings.has_pulls:
        raise ForgeRefused(f"{repo} has pull requests switched off. Switch them on in its settings.")
    return settings


def _hint(forge: Forge) -> str:
    return f"{_FINE_GRAINED} " if forge.client.token.startswith("github_pat_") else ""


def _check_settings(forge: Forge, settings: RepositorySettings, label: str) -> Iterator[DoctorCheck]:
    if settings.name.lower() != forge.address.repo.lower():
        advice = "That is followed until the old name is used again, so update the git remote or forge.repo."
        yield DoctorCheck("repository", "warning", f"{forge.address.repo} is now {settings.name}. {advice}")
    if not settings.has_issues:
        yield DoctorCheck("issues", "warning", "They are switched off, so tasks can be given only as text.")
    elif label.casefold() not in map(str.casefold, forge.label_names()):
        yield DoctorCheck("issues", "warning", f"There is no label {label}. Create it, or set forge.label.")


def _check_token(forge: Forge, base: str, tip: str, protection: BranchProtection) -> Iterator[DoctorCheck]:
    for what, refusal in forge.missing_permissions(base):
        yield DoctorCheck("token", "failed", f"It cannot write {what}. Give it that permission. ({refusal})")
    try:
        forge.can_write(forge.address.repo.partition("/")[0])
        forge.checks(tip)
        if forge.hides_checks(tip):
            advice = "To wait for other services' check runs too, use a classic token or an App's."
            yield DoctorCheck("token", "warning", f"It sees only workflow runs and commit statuses. {advice}")
    except ForgeRefused as error:
        yield DoctorCheck("token", "failed", error.message)
    if forge.client.scopes is not None and "workflow" not in forge.client.scopes:
        problem = "It lacks the scope `workflow`, so a change to .github/workflows cannot be pushed."
        yield DoctorCheck("token", "warning", problem)
    if protection.is_admin:
        advice = "If this account is yours, you cannot approve its pull requests: comment `/agent-flow approve SHA`"
        problem = f"{forge.me} is an administrator, whose merges the branch's rules may not bind"
        yield DoctorCheck("token", "warning", f"{problem}. {advice}, or use a bot account.")


def _commits(project: Project, config: Config, forge: Forge, protection: BranchProtection) -> Commits:
    author, signs = forge.commit_author, must_sign(config, project.repository)
    committer = (signs and project.repository.identity) or author
    squasher = "noreply@github.com" if forge.address.url == "https://github.com" else None
    is_rebased = config.merge.policy != "never" and protection.method_for(config.merge.method) == "rebase"
    return Commits(author[1], committer[1], signs, squasher, are_replaced=is_rebased)


def _describe(protection: BranchProtection, base: str) -> DoctorCheck:
    if not protection.protected:
        return DoctorCheck("protection", "warning", f"{base} is not protected, so the token could push straight to it.")
    approvals = "unknown to this token" if protection.approvals is None else protection.approvals
    facts = [
        f"approving reviews required: {approvals}",
        f"checks required: {listing(map(one_line, protection.checks), 10) or 'none'}",
        *["a branch must be up to date"] * protection.up_to_date,
        *["threads must be resolved"] * protection.resolved_threads,
        *["changes go through its merge queue"] * protection.merge_queue,
    ]
    return DoctorCheck("protection", "ok", f"{base}: {'; '.join(facts)}")
