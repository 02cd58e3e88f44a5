"""The Connect dialog and its steps."""
