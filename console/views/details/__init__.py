"""This package describes one finding, node or pod in full, for the screens and for the shell."""
