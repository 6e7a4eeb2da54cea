"""What a branch demands, from rulesets and from classic branch protection. Where both apply, the stricter counts."""

from contextlib import suppress
from urllib.parse import quote

from orchestrator.domain.errors import ForgeRefused
from orchestrator.forges.client import Json
from orchestrator.forges.github.api import GitHubApi
from orchestrator.forges.models import BranchProtection

_METHODS = {"squash": "allow_squash_merge", "merge": "allow_merge_commit", "rebase": "allow_rebase_merge"}
_SWITCHES = ("required_linear_history", "required_signatures")
"""Classic settings that have a rule of the same name."""


class BranchRules(GitHubApi):
    def protection(self, branch: str) -> BranchProtection:
        repository, name = self.client.get(self._repo), quote(branch, safe="")
        rights, found = repository.get("permissions", {}), self.client.get(f"{self._repo}/branches/{name}")
        rules = self._rulesets(name) + self._classic_rules(name, found["protection"])

        def terms(kind: str) -> list[Json]:
            return [rule.get("parameters", {}) for rule in rules if rule["type"] == kind]

        reviews, statuses = terms("pull_request"), terms("required_status_checks")
        linear = bool(terms("required_linear_history"))
        methods = {method for method, key in _METHODS.items() if repository.get(key, True)}
        methods = methods.intersection(*(rule.get("allowed_merge_methods", _METHODS) for rule in reviews))
        approvals = (rule["required_approving_review_count"] for rule in reviews)
        return BranchProtection(
            can_merge=True,  # Whoever may push may merge. `rights` cannot tell: for an app's token, all are false.
            is_admin=rights.get("admin", False),
            protected=found["protected"],
            approvals=max(approvals, default=None if found["protection"].get("enabled") else 0),
            checks=tuple(dict.fromkeys(c["context"] for rule in statuses for c in rule["required_status_checks"])),
            methods=tuple(method for method in _METHODS if method in methods and not (linear and method == "merge")),
            up_to_date=any(rule["strict_required_status_checks_policy"] for rule in statuses),
            resolved_threads=any(rule["required_review_thread_resolution"] for rule in reviews),
            linear_history=linear,
            merge_queue=bool(terms("merge_queue")),
            signed_commits=bool(terms("required_signatures")),
        )

    def _rulesets(self, branch: str) -> list[Json]:
        with suppress(ForgeRefused):  # Some plans have no rulesets.
            return list(self._list(f"/rules/branches/{branch}"))
        return []

    def _classic_rules(self, branch: str, summary: Json) -> list[Json]:
        """Classic protection, in the form of a ruleset's rules. Anybody may read the summary that names the checks."""
        whole: Json = {}
        if summary.get("enabled"):
            with suppress(ForgeRefused):  # Only an administrator may read the rest.
                whole = self.client.get(f"{self._repo}/branches/{branch}/protection")
        statuses = (whole or summary).get("required_status_checks", {})
        checks = {
            "required_status_checks": [{"context": name} for name in statuses.get("contexts", ())],
            "strict_required_status_checks_policy": statuses.get("strict", False),
        }
        reviews = {
            "required_approving_review_count": whole.get("required_pull_request_reviews", {}).get(
                "required_approving_review_count", 0
            ),
            "required_review_thread_resolution": _is_on(whole, "required_conversation_resolution"),
        }
        return [
            {"type": "required_status_checks", "parameters": checks},
            *([{"type": "pull_request", "parameters": reviews}] if whole else []),
            *({"type": kind} for kind in _SWITCHES if _is_on(whole, kind)),
        ]


def _is_on(protection: Json, setting: str) -> bool:
    return bool(protection.get(setting, {}).get("enabled"))
