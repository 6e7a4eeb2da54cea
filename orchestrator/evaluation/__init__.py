"""`agent-flow eval`: measures the configured reviewers on changes whose defects are known."""
