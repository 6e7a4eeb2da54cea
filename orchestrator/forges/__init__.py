"""GitHub and Gitea behind one protocol, which returns data and decides nothing."""
