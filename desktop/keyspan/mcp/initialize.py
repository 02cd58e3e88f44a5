"""Builds the results of `initialize` and `server/discover` that do not come straight from the server."""

from collections.abc import Mapping

from msgspec import Raw

from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import FEATURES, IDENTITY, LEGACY_VERSIONS

OWN_REQUEST = messages.request(
    "initialize", {"protocolVersion": LEGACY_VERSIONS[-1], "capabilities": {}, "clientInfo": IDENTITY}
)
"""Opens a session when no legacy assistant has sent an `initialize` of its own."""
INITIALIZED = messages.notification("notifications/initialized")


def legacy_version(request: Message) -> str:
    """Return the version to agree on when there is no legacy server to ask."""
    asked = codec.text(request.params.get("protocolVersion"))
    return asked if asked in LEGACY_VERSIONS else LEGACY_VERSIONS[-1]


def default_result(request: Message, name: str, offered: tuple[str, ...] = FEATURES) -> dict[str, object]:
    """Return a result for when the server's own is not known."""
    capabilities = {feature: {"listChanged": True} for feature in offered}
    server = {**IDENTITY, "name": name}
    return {"protocolVersion": legacy_version(request), "capabilities": capabilities, "serverInfo": server}


def adapted(request: Message, result: dict[str, Raw]) -> dict[str, object]:
    """Fit a saved result to this assistant, since it may have been saved for one of a later version."""
    asked, agreed = (codec.text(fields.get("protocolVersion")) for fields in (request.params, result))
    version = min(asked, agreed) if asked in LEGACY_VERSIONS and agreed else agreed or legacy_version(request)
    return with_list_changed(result) | {"protocolVersion": version}


def with_list_changed(result: dict[str, Raw]) -> dict[str, object]:
    """Offer `listChanged` with every list, since Keyspan itself announces changes."""
    capabilities = {
        name: {**codec.members(value), "listChanged": True} if name in FEATURES and bytes(value) != b"null" else value
        for name, value in codec.members(result.get("capabilities")).items()
    }
    return {**result, "capabilities": capabilities}


def features(result: Mapping[str, object]) -> tuple[str, ...]:
    """Return the features that a result offers."""
    capabilities = result["capabilities"]
    return tuple(feature for feature in FEATURES if isinstance(capabilities, dict) and feature in capabilities)
