"""How results are laid out for a person at a terminal."""
