"""Text for people: phrases, times, printed commands, and the redaction of credentials."""
