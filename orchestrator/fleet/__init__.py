"""Several machines: one worker leads and places the steps, and Procrastinate delivers them."""
