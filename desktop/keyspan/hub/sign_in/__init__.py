"""Signs a connection in, for the user or for an assistant that needs it."""
