"""What a token may do and which rules bind it, found out before anything is paid for."""

from collections.abc import Iterator
from urllib.parse import quote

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

    def rules(self, branch: str, *, merging: bool = False) -> list[BranchRule]:
        binding = (rule for rule in self._rulesets(quote(branch, safe="")) if self._binds(rule, merging=merging))
        return [each for rule in binding for each in _rules_in(rule["type"], rule.get("parameters", {}))]


def _rules_in(kind: str, terms: Json) -> Iterator[BranchRule]:
    """A rule about pull requests also yields one for each of its switches that is on."""
    values = [value for key in _LISTS for value in terms.get(key, ())] + [str(terms[k]) for k in _LIMITS if k in terms]
    yield BranchRule(kind=kind, pattern=Pattern(**terms) if "operator" in terms else None, values=tuple(values))
    yield from (BranchRule(kind=switch) for switch in _REVIEW_SWITCHES if terms.get(switch))
