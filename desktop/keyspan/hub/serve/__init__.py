"""Serves assistants: one connection as a proxy, or all of them behind two tools."""
