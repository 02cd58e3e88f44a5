"""What a connection is: its stored settings, its states and the provider catalog."""
