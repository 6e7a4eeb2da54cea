"""What all of one user's repositories on a machine share: spending, slots, providers' pauses and their list."""
