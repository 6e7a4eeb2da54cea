"""GitHub and Gitea behind one interface, which reads and writes data and makes no decisions."""
