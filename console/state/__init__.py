"""What is known about the cluster: a fold over observations, with no I/O and no clock."""
