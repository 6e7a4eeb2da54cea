"""The clouds that serve a vendor's models: the values of a harness's `provider`."""
