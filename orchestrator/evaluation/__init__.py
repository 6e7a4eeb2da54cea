"""`eval`: the configured panel, on changes whose defects are known."""
