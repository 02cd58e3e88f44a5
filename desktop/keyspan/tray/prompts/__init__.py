"""Windows that ask the user one thing."""
