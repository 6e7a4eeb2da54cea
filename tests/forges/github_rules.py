"""The double's branch rules."""

from tests.forges.github_state import No, State, route


class Rules(State):
    @route("GET", "/branches/{branch}")
    def branch(self, who, name):
        if not self.git("rev-parse", "--verify", f"refs/heads/{name}"):
            raise No(404, "Branch not found")
        return 200, {"name": name, "protected": bool(self.rules), "protection": {"enabled": False}}

    @route("GET", "/rules/branches/{branch}")
    def branch_rules(self, who, name):
        return 200, self.rules

    @route("POST", "/rulesets")
    def add_ruleset(self, who, name, rules, **terms):
        self.rules += rules
        return 201, {"id": next(self.ids), "name": name}

    def _respect_rules(self, pull):
        stances = {r["user"]["login"]: r["state"] for r in pull["_reviews"] if r["state"] != "COMMENTED"}
        approvals = sum(state == "APPROVED" and name != "outsider" for name, state in stances.items())
        for terms in (rule["parameters"] for rule in self.rules):
            if approvals < terms.get("required_approving_review_count", 0):
                raise No(405, "Repository rule violations found: more approving reviews are required")
            for name in (check["context"] for check in terms.get("required_status_checks", ())):
                if self.statuses.get(pull["head"]["sha"], {}).get(name, {}).get("state") != "success":
                    raise No(405, f'Required status check "{name}" is expected.')
