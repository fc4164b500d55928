"""Failures that are the user's to fix, as opposed to bugs."""


class ConsoleError(Exception):
    """An error that is printed as one line, with exit code 2. The message names the cause and holds no credential."""
