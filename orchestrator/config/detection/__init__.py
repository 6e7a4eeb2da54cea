"""Finds how a project installs its dependencies, runs its tests and checks its code. It only reads files."""
