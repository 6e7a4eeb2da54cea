"""The rules of review: parsing agents' replies, tracking findings, the verdict and risk. Nothing here does I/O."""
