"""The two kinds of session: a session that a cluster feeds, and a session that a file feeds."""
