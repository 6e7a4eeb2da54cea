"""`apply-review`: a review's findings, and their suggestions applied to the operator's files."""
