"""A whole run on a small repository, with scripted agents."""
