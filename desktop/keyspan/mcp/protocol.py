"""Names and numbers that MCP fixes, and Keyspan's own error codes."""

from keyspan import __version__

LEGACY_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN_VERSION = "2026-07-28"
IDENTITY = {"name": "Keyspan", "version": __version__}

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
LOG_LEVEL_KEY = "io.modelcontextprotocol/logLevel"
SERVER_KEY = "io.modelcontextprotocol/serverInfo"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"

LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
"""For each list, the member of its result that holds the items."""
FEATURES = ("tools", "prompts", "resources")
"""What has lists, and may say that they changed."""
SETTINGS = ("logging/setLevel", "resources/subscribe", "resources/unsubscribe")
"""The requests that change the state of a legacy session."""
READS = {*LISTS, *SETTINGS, "ping", "server/discover", "completion/complete", "prompts/get", "resources/read"}
"""The requests that do no harm if the server gets them twice."""
CANCELLED = "notifications/cancelled"
COMPLETE = {"resultType": "complete"}
UNCACHED = {**COMPLETE, "ttlMs": 0, "cacheScope": "private"}

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
MODERN_ERRORS = (HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION)

# Outside the range that JSON-RPC reserves. The bridge has -31001.
FAILED = -31000
UNREACHABLE = -31002
INTERRUPTED = -31003
NEEDS_USER = -31004
TOO_LARGE = -31005
TOO_MANY = -31006


def feature_of(method: str) -> str:
    """Return the feature, such as "tools", that a method belongs to."""
    return method.partition("/")[0]


def list_changed(feature: str) -> str:
    """Return the method that announces a change to a feature's lists."""
    return f"notifications/{feature}/list_changed"


def changed_feature(method: str | None) -> str | None:
    """Return the feature whose lists a notification says have changed, if that is what it says."""
    if method and method.startswith("notifications/") and method.endswith("/list_changed"):
        return method.split("/")[1]
    return None
