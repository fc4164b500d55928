"""How the diagnosis is shown: the marks, tables, sentences and JSON that the screens and the shell share."""
