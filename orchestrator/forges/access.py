"""What can be known of a repository before a task begins: its settings, the token's rights, and a branch's rules."""

import re
from typing import Literal

from orchestrator.domain.model import Model


class RepositorySettings(Model):
    name: str
    """Its present name, which differs from the configured one after a rename."""
    is_read_only: bool
    """It is archived, or a mirror."""
    has_issues: bool
    has_pulls: bool


class Pattern(Model):
    operator: Literal["starts_with", "ends_with", "contains", "regex"]
    pattern: str
    negate: bool = False

    @property
    def regex(self) -> str:
        literal = re.escape(self.pattern)
        forms = {"starts_with": f"^{literal}", "ends_with": f"{literal}$", "contains": literal}
        # GitHub's dialect is RE2, which spells the end of the text differently.
        return forms.get(self.operator, self.pattern.replace(r"\z", r"\Z"))

    def allows(self, text: str) -> bool | None:
        """None if the pattern uses a part of RE2 that Python lacks."""
        try:
            return None if "[:" in self.regex else bool(re.search(self.regex, text)) != self.negate
        except re.error:
            return None

    def __str__(self) -> str:
        verbs = {"starts_with": "start with", "ends_with": "end with", "contains": "contain", "regex": "match"}
        return f'must {"not " * self.negate}{verbs[self.operator]} "{self.pattern}"'


class BranchRule(Model):
    """One that the token's account cannot bypass. `kind` is the `type` of a rule in GitHub's rulesets."""

    kind: str
    pattern: Pattern | None = None
    values: tuple[str, ...] = ()
    """What it lists, such as environments, paths or a limit."""
