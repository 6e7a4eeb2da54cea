"""The rule book: how a task moves. Pure."""
