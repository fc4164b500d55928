"""The rules that turn the facts into a verdict. `walk` and `order` say which rule is asked first."""
