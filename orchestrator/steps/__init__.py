"""The slow work. Each step ends in one event. kinds.py lists them all."""
