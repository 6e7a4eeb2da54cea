"""The web pages, the JSON API and the metrics. They act only through `orchestrator.actions`."""
