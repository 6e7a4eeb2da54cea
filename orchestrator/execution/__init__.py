"""Runs an agent or a command in a checkout."""
