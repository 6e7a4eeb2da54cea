"""The ways to run an operator command: on the repository here, or with `--remote` on a daemon elsewhere."""
