"""This package holds the marks, tables, sentences and JSON with which the screens and the shell show a diagnosis."""
