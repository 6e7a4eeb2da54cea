"""Tells people that they are needed: from the outbox, through Apprise and a signed webhook."""
