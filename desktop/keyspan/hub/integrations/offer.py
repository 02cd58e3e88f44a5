"""What the assistant is told: the two tools, and when to use them."""

from collections.abc import Collection

FIND = "list_integration_tools"
CALL = "call_integration_tool"

_INTEGRATION = {"type": "string", "description": f"An integration's name, as {FIND} gives it."}
CALL_PARAMETERS = {
    "integration": _INTEGRATION,
    "tool": {"type": "string", "description": "The tool's name."},
    "arguments": {"type": "object", "description": "As the tool's input schema describes."},
}
TOOLS = [
    {
        "name": FIND,
        "description": "Search the tools of every service that the user has connected, best match first. Returns "
        "each tool's integration, name, description, input schema and annotations, and the integrations themselves.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "A few words on what to do, or a tool's name."},
                "integration": _INTEGRATION,
            },
        },
        "annotations": {"readOnlyHint": True},
    },
    {
        "name": CALL,
        "description": f"Call a tool that {FIND} returned. The user may be asked to approve it first.",
        "inputSchema": {"type": "object", "properties": CALL_PARAMETERS, "required": ["integration", "tool"]},
        "annotations": {"readOnlyHint": False, "openWorldHint": True},
    },
]


def instructions(names: Collection[str]) -> str:
    """The names go here and not in a tool's description, since some assistants distrust a tool that changes."""
    connected = f"The user has connected {', '.join(names)}, and may add more. " if names else ""
    return f"{connected}Find a service's tools with {FIND}, and run one with {CALL}."
