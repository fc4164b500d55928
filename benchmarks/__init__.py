"""`make bench`: how devconsole does on a large cluster. docs/performance.md has the method and the figures."""
