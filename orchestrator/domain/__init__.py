"""Tasks, events, findings and reports, as plain values."""
