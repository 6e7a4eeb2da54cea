"""Agents that speak the Agent Client Protocol. Only a task that uses one loads this package."""
