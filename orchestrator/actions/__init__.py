"""What an operator can do, for every front end."""
