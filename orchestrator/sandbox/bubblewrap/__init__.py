"""The bubblewrap back end, for Linux."""
