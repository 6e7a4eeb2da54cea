"""Git: checkouts, snapshots, diffs and merges."""
