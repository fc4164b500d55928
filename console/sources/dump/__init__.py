"""A session on what was saved from a cluster. docs/dumps.md describes what is read, and what is trusted."""

from console.sources.dump.load import read_dump

__all__ = ["read_dump"]
