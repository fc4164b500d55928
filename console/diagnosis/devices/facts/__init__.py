"""What is known of a node and its resources. Nothing here gives a verdict."""
