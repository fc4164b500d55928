"""The file that a run leaves behind. docs/recordings.md describes its format."""
