"""Dialogs over keyspan.assistants. Every call into it runs off the GUI thread."""
