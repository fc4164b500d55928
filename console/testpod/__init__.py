"""The test pod: an unprivileged pod that asks for a node's free devices, and tries to use them."""
