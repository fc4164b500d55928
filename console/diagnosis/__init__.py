"""What is wrong, and why. Every rule is a pure function of the state and of a time that it is given."""
