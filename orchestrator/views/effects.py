"""What some commands do, for whoever is asked to confirm one. `next_steps.py` has those that depend on the task."""

APPROVING_SEVERAL = (
    "Each is of low risk, with no flag, and its reviewers approve. One that has moved on is not approved."
)
ATTACHING = "Agents that start from now on get them. No round is started."
PAUSING = (
    "Running agents finish, and no other starts. "
    "If everything is paused, merges wait too, except for what a person approves meanwhile."
)
COMMENTING = "Each becomes a finding under your name."
REMOVING_A_RULE = "The findings that it dismissed stay dismissed, until a reviewer raises them again."
REWORKING = "It gets fresh rounds, and any approval is void."
