"""What a branch demands, from rulesets and from classic branch protection. Where both apply, the stricter counts."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote

from orchestrator.domain.errors import ForgeRefused
from orchestrator.forges.client import Json
from orchestrator.forges.github.api import GitHubApi
from orchestrator.forges.models import BranchProtection

_METHODS = {"squash": "allow_squash_merge", "merge": "allow_merge_commit", "rebase": "allow_rebase_merge"}
_SWITCHES = {"required_linear_history": "requiresLinearHistory", "required_signatures": "requiresSignatures"}
_OF_A_BRANCH = "query($owner: String!, $name: String!, $branch: String!) { repository(owner: $owner, name: $name)"
_CLASSIC = """found: ref(qualifiedName: $branch) { refUpdateRule {
  requiredApprovingReviewCount requiresConversationResolution requiresLinearHistory requiresSignatures
} }"""
_QUEUE = "found: mergeQueue(branch: $branch) { configuration { mergeMethod mergingStrategy } }"


class BranchRules(GitHubApi):
    def protection(self, branch: str) -> BranchProtection:
        repository, name = self.client.get(self._repo), quote(branch, safe="")
        rights, found = repository.get("permissions", {}), self.client.get(f"{self._repo}/branches/{name}")
        rules = [*self._rulesets(name), *self._classic_rules(branch, found["protection"])]

        def terms(kind: str) -> list[Json]:
            return [rule.get("parameters", {}) for rule in rules if rule["type"] == kind]

        reviews, statuses = terms("pull_request"), terms("required_status_checks")
        linear = bool(terms("required_linear_history"))
        methods = {method for method, key in _METHODS.items() if repository.get(key, True)}
        methods = methods.intersection(*(rule.get("allowed_merge_methods", _METHODS) for rule in reviews))
        methods -= {"merge"} if linear else set()
        signed = any(self._binds(rule, merging=True) for rule in rules if rule["type"] == "required_signatures")
        methods -= {"rebase"} if signed else set()  # GitHub cannot sign the commits that it rebases.
        methods = {rule["merge_method"].lower() for rule in terms("merge_queue")} or methods
        approvals = (rule["required_approving_review_count"] for rule in reviews)
        return BranchProtection(
            can_merge=True,  # Whoever may push may merge. `rights` cannot tell: for an app's token, all are false.
            is_admin=rights.get("admin", False),
            protected=found["protected"],
            approvals=max(approvals, default=None if found["protection"].get("enabled") else 0),
            checks=tuple(dict.fromkeys(c["context"] for rule in statuses for c in rule["required_status_checks"])),
            methods=tuple(method for method in _METHODS if method in methods),
            up_to_date=any(r["strict_required_status_checks_policy"] and r["required_status_checks"] for r in statuses),
            resolved_threads=any(rule["required_review_thread_resolution"] for rule in reviews),
            linear_history=linear,
            merge_queue=bool(terms("merge_queue")),
            queue_checks_only_last=any(rule["grouping_strategy"] == "HEADGREEN" for rule in terms("merge_queue")),
            signed_commits=signed,
        )

    def _binds(self, rule: Json, *, merging: bool) -> bool:
        """Whether the token's account must obey it in a push, or when `merging` a pull request."""
        if "ruleset_id" in rule:
            with suppress(ForgeRefused):
                bypass = self.client.get(f"{self._repo}/rulesets/{rule['ruleset_id']}").get("current_user_can_bypass")
                return not (bypass in ("always", "exempt") or (merging and bypass == "pull_requests_only"))
        return True

    def _rulesets(self, branch: str) -> list[Json]:
        with suppress(ForgeRefused):  # Some plans have no rulesets.
            return list(self._list(f"/rules/branches/{branch}"))
        return []

    def _classic_rules(self, branch: str, summary: Json) -> Iterator[Json]:
        """Classic protection, in the form of a ruleset's rules. No one request shows all of it to every token."""
        if not summary.get("enabled"):
            return
        statuses = summary.get("required_status_checks", {})
        with suppress(ForgeRefused):  # Only an administrator may read whether a branch must be up to date.
            whole = self.client.get(f"{self._repo}/branches/{quote(branch, safe='')}/protection")
            statuses = whole.get("required_status_checks", {})
        checks = {
            "required_status_checks": [{"context": name} for name in statuses.get("contexts", ())],
            "strict_required_status_checks_policy": statuses.get("strict", False),
        }
        yield {"type": "required_status_checks", "parameters": checks}
        if rule := self._ask(_CLASSIC, f"refs/heads/{branch}").get("refUpdateRule"):
            reviews = {
                "required_approving_review_count": rule["requiredApprovingReviewCount"] or 0,
                "required_review_thread_resolution": rule["requiresConversationResolution"],
            }
            yield {"type": "pull_request", "parameters": reviews}
            yield from ({"type": kind} for kind, field in _SWITCHES.items() if rule[field])
        if queue := self._ask(_QUEUE, branch):
            settings = queue["configuration"] or {}
            method, strategy = settings.get("mergeMethod") or "MERGE", settings.get("mergingStrategy")
            yield {"type": "merge_queue", "parameters": {"merge_method": method, "grouping_strategy": strategy}}

    def _ask(self, field: str, branch: str) -> Json:
        owner, _, name = self.address.repo.partition("/")
        with suppress(ForgeRefused):  # An older Enterprise Server has no merge queues.
            answer = self._graphql(f"{_OF_A_BRANCH} {{ {field} }} }}", owner=owner, name=name, branch=branch)
            return answer["repository"]["found"] or {}
        return {}
