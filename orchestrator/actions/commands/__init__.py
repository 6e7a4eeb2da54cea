"""The operator commands that the command line, the API, `--remote` and comments on a forge all run."""
