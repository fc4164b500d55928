"""What people read, in the shell, on the screens and in the postmortem."""
