"""The double's branch rules."""

from fnmatch import fnmatchcase

from tests.forges.github_state import No, State, route


class Rules(State):
    classic = ()
    """Classic branch protection, in the form of rules. Administrators are exempt (about-protected-branches.md)."""

    def __init__(self, folder):
        super().__init__(folder)
        self.rulesets = {}

    @route("GET", "/branches/{branch}")
    def branch(self, who, name):
        """Of classic protection, this shows only the required checks."""
        if not self.tip(name):
            raise No(404, "Branch not found")
        names = [
            check["context"]
            for rule in self.classic
            for check in rule.get("parameters", {}).get("required_status_checks", ())
        ]
        protection = {"enabled": bool(self.classic), "required_status_checks": {"contexts": names}}
        return 200, {"name": name, "protected": bool(self.rules or self.classic), "protection": protection}

    @route("GET", "/branches/{branch}/protection")
    def classic_protection(self, who, name):
        """It takes the Administration permission, which the double gives to no token."""
        raise No(404, "Not Found")

    @route("GET", "/rules/branches/{branch}")
    def branch_rules(self, who, name):
        """By the REST schema, the branch need not exist. A rule that is in no ruleset is one for every base."""
        loose = [] if name.startswith("agent/") else [rule for rule in self.rules if "ruleset_id" not in rule]
        return 200, loose + [rule for each in self.rulesets.values() if _covers(each, name) for rule in each["rules"]]

    @route("GET", "/rulesets/{ruleset_id}")
    def ruleset(self, who, wanted):
        return 200, {"id": wanted, "current_user_can_bypass": self._bypass(who, wanted)}

    def _bypass(self, who, ruleset):
        """Only the role of an administrator is known here as one who may bypass (schema `repository-ruleset`)."""
        actors = self.rulesets.get(ruleset, {}).get("bypass_actors")
        if not (who == "maintainer" and actors):
            return "never"
        return "pull_requests_only" if actors[0].get("bypass_mode") == "pull_request" else "always"

    @route("POST", "/rulesets")
    def add_ruleset(self, who, name, rules, **terms):
        number = next(self.ids)
        self.rulesets[number] = ruleset = terms | {"rules": [rule | {"ruleset_id": number} for rule in rules]}
        branches = self.git("for-each-ref", "--format=%(refname:short)", "refs/heads")
        if any(_covers(ruleset, branch) for branch in (branches or "main").split() if "agent/" not in branch):
            self.rules += ruleset["rules"]
        return 201, {"id": number, "name": name}

    def terms(self, kind, who=None):
        rules = (*self.rules, *(() if who == "maintainer" else self.classic))
        binding = (rule for rule in rules if self._bypass(who, rule.get("ruleset_id")) == "never")
        return [rule.get("parameters", {}) for rule in binding if rule["type"] == kind]

    def required_checks(self, who=None):
        return [c["context"] for t in self.terms("required_status_checks", who) for c in t["required_status_checks"]]

    def is_outdated(self, pull, who=None):
        """Schema `repository-rule-required-status-checks`: it takes effect only if some check is required."""
        is_strict = any(
            terms["strict_required_status_checks_policy"] and terms["required_status_checks"]
            for terms in self.terms("required_status_checks", who)
        )
        return is_strict and self.git("merge-base", "--is-ancestor", pull["base"]["ref"], pull["head"]["sha"]) is None

    def broken_rule(self, pull, who=None):
        """Schema `repository-rule-pull-request`. A check that is not required stops nothing (`MergeStateStatus`)."""
        stances = {r["user"]["login"]: r["state"] for r in pull["_reviews"] if r["state"] != "COMMENTED"}
        approvers = {name for name, state in stances.items() if state == "APPROVED" and name != "outsider"}
        for terms in self.terms("pull_request", who):
            if len(approvers) < terms["required_approving_review_count"]:
                return "More approving reviews are required."
            if terms["require_code_owner_review"] and "maintainer" not in approvers:
                return "Waiting on code owner review from maintainer."
            if terms["required_review_thread_resolution"] and not all(t["resolved"] for t in pull["_threads"]):
                return "A conversation must be resolved before this pull request can be merged."
        unpassed = (name for name in self.required_checks(who) if not self.results(pull["head"]["sha"]).get(name))
        return next((f'Required status check "{name}" is expected.' for name in unpassed), None)

    def allows(self, method, who):
        """github/docs, rebase_and_merge_verification.md: GitHub cannot sign what it rebases."""
        if method == "rebase" and self.terms("required_signatures", who):
            return False
        allowed = all(method in terms.get("allowed_merge_methods", [method]) for terms in self.terms("pull_request"))
        return allowed and not (method == "merge" and self.terms("required_linear_history"))


def _covers(ruleset, branch):
    patterns = ruleset.get("conditions", {}).get("ref_name", {}).get("include", ["~ALL"])
    return any(pattern == "~ALL" or fnmatchcase(f"refs/heads/{branch}", pattern) for pattern in patterns)
