"""Decides whether a tool call may run: rules, spaces and approvals. It never sends anything."""
