"""Sign in to a remote MCP server once, and every assistant on the machine can use it, safely."""

__version__ = "0.2.0"
