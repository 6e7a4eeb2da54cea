"""agent-flow.toml, its defaults, and the role prompts."""
