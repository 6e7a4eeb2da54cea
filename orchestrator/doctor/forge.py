"""Checks that the forge's token can do what the base branch's rules demand."""

import os
from collections.abc import Iterator

from orchestrator.config.settings import Config
from orchestrator.domain.errors import FlowError
from orchestrator.domain.text import listing, one_line
from orchestrator.forges.models import BranchProtection
from orchestrator.project.doctor_check import DoctorCheck
from orchestrator.project.project import Project


def check_forge(project: Project, config: Config) -> Iterator[DoctorCheck]:
    if config.forge is None:
        return
    try:
        forge, branch = project.forge(config.forge), project.base_branch(config.base)
        account, tip = forge.me, project.remote(config.forge).tip(branch)
        rules = forge.protection(branch)
        forge.can_write(forge.address.repo.partition("/")[0])  # Raises if we cannot look up who may write.
    except FlowError as error:
        yield DoctorCheck("forge", "failed", error.message)
        return
    address = forge.address
    where = f"{address.repo} on {address.url} ({address.kind}), as {account}"
    try:
        project.remote(config.forge).require_push_access()
    except FlowError:
        yield DoctorCheck("forge", "failed", f"{where}, who cannot push. Give that account write access.")
        return
    yield DoctorCheck("forge", "ok", f"{where}; {branch} is at {tip[:12]}; the label is {config.forge.label}")
    if rules.is_admin:
        advice = "If this account is yours, you cannot approve its pull requests: comment `/agent-flow approve SHA`"
        yield DoctorCheck("token", "warning", f"{account} is an administrator. {advice}, or use a bot account.")
    yield from _check_protection(config, rules, branch, account)
    secret = config.forge.webhook_secret_env
    if secret and not os.environ.get(secret, "").strip():
        yield DoctorCheck("webhooks", "failed", f"{secret} is not set.")


def _check_protection(config: Config, rules: BranchProtection, branch: str, account: str) -> Iterator[DoctorCheck]:
    policy, method = config.merge.policy, config.merge.method
    if policy != "never" and not rules.can_merge:
        advice = 'Allow it, or set merge.policy = "never" and merge by hand.'
        yield DoctorCheck("protection", "failed", f"{account} may not merge straight into {branch}. {advice}")
    elif policy != "never" and method not in rules.methods:
        allowed = listing(rules.methods) or "neither squash nor merge"
        yield DoctorCheck("protection", "failed", f"merge.method is {method}, but the repository allows {allowed}.")
    elif policy == "auto" and rules.approvals:
        yield DoctorCheck(
            "protection", "warning", f"{branch} requires approving reviews, so nothing can merge by itself."
        )
    elif not rules.protected:
        yield DoctorCheck(
            "protection", "warning", f"{branch} is not protected, so the token could push straight to it."
        )
    else:
        approvals = "unknown to this token" if rules.approvals is None else rules.approvals
        checks = listing(map(one_line, rules.checks), 10) or "none"
        yield DoctorCheck(
            "protection", "ok", f"{branch}: approving reviews required: {approvals}; checks required: {checks}"
        )
