"""Whether each leader election has a leader, and why one was lost."""
