"""The double's branch rules."""

from fnmatch import fnmatchcase

from tests.forges.github_state import No, State, route


class Rules(State):
    def __init__(self, folder):
        super().__init__(folder)
        self.rulesets = {}

    @route("GET", "/branches/{branch}")
    def branch(self, who, name):
        if not self.git("rev-parse", "--verify", f"refs/heads/{name}"):
            raise No(404, "Branch not found")
        return 200, {"name": name, "protected": bool(self.rules), "protection": {"enabled": False}}

    @route("GET", "/rules/branches/{branch}")
    def branch_rules(self, who, name):
        """By the REST schema, the branch need not exist. `self.rules` are those of every branch but a task's."""
        if not name.startswith("agent/"):
            return 200, self.rules
        return 200, [rule for ruleset in self.rulesets.values() if _covers(ruleset, name) for rule in ruleset["rules"]]

    @route("GET", "/rulesets/{ruleset_id}")
    def ruleset(self, who, wanted):
        """Only the role of an administrator is known here as one who may bypass."""
        may = who == "maintainer" and self.rulesets[wanted].get("bypass_actors")
        return 200, {"id": wanted, "current_user_can_bypass": "always" if may else "never"}

    @route("POST", "/rulesets")
    def add_ruleset(self, who, name, rules, **terms):
        number = next(self.ids)
        self.rulesets[number] = ruleset = terms | {"rules": [rule | {"ruleset_id": number} for rule in rules]}
        branches = self.git("for-each-ref", "--format=%(refname:short)", "refs/heads")
        if any(_covers(ruleset, branch) for branch in (branches or "main").split() if "agent/" not in branch):
            self.rules += ruleset["rules"]
        return 201, {"id": number, "name": name}

    def _respect_rules(self, pull):
        stances = {r["user"]["login"]: r["state"] for r in pull["_reviews"] if r["state"] != "COMMENTED"}
        approvals = sum(state == "APPROVED" and name != "outsider" for name, state in stances.items())
        for terms in (rule.get("parameters", {}) for rule in self.rules):
            if approvals < terms.get("required_approving_review_count", 0):
                raise No(405, "Repository rule violations found: more approving reviews are required")
            for name in (check["context"] for check in terms.get("required_status_checks", ())):
                if self.statuses.get(pull["head"]["sha"], {}).get(name, {}).get("state") != "success":
                    raise No(405, f'Required status check "{name}" is expected.')


def _covers(ruleset, branch):
    patterns = ruleset.get("conditions", {}).get("ref_name", {}).get("include", ["~ALL"])
    return any(pattern == "~ALL" or fnmatchcase(f"refs/heads/{branch}", pattern) for pattern in patterns)
