"""What a token may do and which rules bind it, found out before anything is paid for."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from urllib.parse import quote

from orchestrator.domain.errors import ForgeRefused
from orchestrator.forges.access import BranchRule, Pattern
from orchestrator.forges.client import Json
from orchestrator.forges.github.branch_rules import BranchRules
from orchestrator.forges.models import OUR_CHECK

_LISTS = ("required_deployment_environments", "restricted_file_paths", "restricted_file_extensions")
_LIMITS = ("max_file_size", "max_file_path_length")
_REVIEW_SWITCHES = ("require_code_owner_review", "require_last_push_approval")


class Access(BranchRules):
    def missing_permissions(self, base: str) -> Iterator[tuple[str, str]]:
        yield from super().missing_permissions(base)
        status = {"context": OUR_CHECK, "state": "pending"}
        if refusal := self._refusal_of(f"/statuses/{'0' * 40}", status):
            yield "commit statuses", refusal

    def rules(self, branch: str) -> list[BranchRule]:
        may_bypass = cache(self._may_bypass)
        found = self._rulesets(quote(branch, safe=""))
        binding = (rule for rule in found if not ("ruleset_id" in rule and may_bypass(rule["ruleset_id"])))
        return [each for rule in binding for each in _rules_in(rule["type"], rule.get("parameters", {}))]

    def _may_bypass(self, ruleset: int) -> bool:
        with suppress(ForgeRefused):
            found = self.client.get(f"{self._repo}/rulesets/{ruleset}")
            return found.get("current_user_can_bypass") in ("always", "exempt")
        return False


def _rules_in(kind: str, terms: Json) -> Iterator[BranchRule]:
    """A rule about pull requests also yields one for each of its switches that is on."""
    values = [value for key in _LISTS for value in terms.get(key, ())] + [str(terms[k]) for k in _LIMITS if k in terms]
    yield BranchRule(kind=kind, pattern=Pattern(**terms) if "operator" in terms else None, values=tuple(values))
    yield from (BranchRule(kind=switch) for switch in _REVIEW_SWITCHES if terms.get(switch))
