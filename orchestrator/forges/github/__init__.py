"""GitHub, and GitHub Enterprise. Each module implements one part of `Forge`."""

from orchestrator.forges.github.access import Access
from orchestrator.forges.github.accounts import Accounts
from orchestrator.forges.github.checks import Checks
from orchestrator.forges.github.issues import Issues
from orchestrator.forges.github.merge_queue import MergeQueue
from orchestrator.forges.github.pulls import Pulls
from orchestrator.forges.github.reviews import Reviews
from orchestrator.forges.github.uploads import Uploads


class GitHub(Access, Accounts, Checks, Issues, MergeQueue, Pulls, Reviews, Uploads):
    pass
