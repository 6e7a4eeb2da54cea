"""agent-flow: tasks in, reviewed and merged changes out. The public surface is the command line."""
