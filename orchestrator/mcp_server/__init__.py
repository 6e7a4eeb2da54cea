"""`agent-flow mcp`: tools for the agent in an editor. It can ask for work and look at it, and decides nothing."""
