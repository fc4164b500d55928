"""What an action would do, worked out from fresh facts and with no I/O."""
