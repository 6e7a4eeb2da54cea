"""The slow work. Each step ends in one event."""
