"""For each language that is parsed: what is not code, and how its code is mutated."""
