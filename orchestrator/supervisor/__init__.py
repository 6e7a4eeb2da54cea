"""Runs the steps that are due and records how they ended."""
