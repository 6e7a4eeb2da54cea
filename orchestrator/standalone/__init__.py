"""`review`: the panel on anybody's change."""
