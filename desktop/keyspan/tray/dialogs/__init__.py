"""The dialogs, their steps, and the approval prompt."""
