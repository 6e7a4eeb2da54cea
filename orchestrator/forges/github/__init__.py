"""GitHub, and GitHub Enterprise. Each module implements one part of `Forge`."""

from orchestrator.forges.github.accounts import Accounts
from orchestrator.forges.github.branch_rules import BranchRules
from orchestrator.forges.github.checks import Checks
from orchestrator.forges.github.issues import Issues
from orchestrator.forges.github.pulls import Pulls
from orchestrator.forges.github.reviews import Reviews


class GitHub(Accounts, BranchRules, Checks, Issues, Pulls, Reviews):
    pass
