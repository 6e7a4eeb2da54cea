"""Checks of the set-up: the report that `doctor` prints, and the few checks that every run makes first."""
