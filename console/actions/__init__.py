"""Changing the cluster: read afresh, plan, confirm, check again, execute, verify."""
