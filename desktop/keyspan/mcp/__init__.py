"""MCP's messages, tools and results. No I/O."""
