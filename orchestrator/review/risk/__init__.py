"""How risky a change is, from its paths and lines alone. The entry point is `classify.classify`."""
