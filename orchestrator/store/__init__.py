"""The tables, their migrations and the audit chain."""
