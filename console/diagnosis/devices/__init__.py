"""Why a node lacks devices. `node.diagnose_node` is the entry point."""
