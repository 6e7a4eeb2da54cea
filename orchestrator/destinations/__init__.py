"""Where a change lands: the local base branch, or a pull request. A fleet's is in fleet/destination.py."""
