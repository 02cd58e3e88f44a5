"""The MCP client that talks to servers, in both protocol eras."""
