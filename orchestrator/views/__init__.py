"""What the terminal, the console, the forge and notifications show, worked out once and with no I/O."""
