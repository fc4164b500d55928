"""A node's physical devices, and the faults that its agents report."""
