"""A small made-up cluster that answers like an API server, so that the demo runs all of the real program."""
