"""The one process that holds tokens, state and network connections."""
