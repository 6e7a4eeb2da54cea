"""The agent CLIs: how to launch each, and how to read what it prints."""
