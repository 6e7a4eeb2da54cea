"""One repository's services."""
