"""Reading replies, the findings ledger, the verdict and risk. Pure."""
