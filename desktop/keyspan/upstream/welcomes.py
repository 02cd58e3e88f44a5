"""Results for `initialize` and `server/discover` that do not come straight from the server. No I/O."""

from collections.abc import Mapping

from msgspec import Raw

from keyspan.mcp import codec
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import FEATURES, IDENTITY, LEGACY_VERSIONS
from keyspan.upstream.translation import legacy_version


def invented(hello: Message, name: str, offered: tuple[str, ...] = FEATURES) -> dict[str, object]:
    return {
        "protocolVersion": legacy_version(hello),
        "capabilities": {feature: {"listChanged": True} for feature in offered},
        "serverInfo": {**IDENTITY, "name": name},
    }


def adapted(hello: Message, result: dict[str, Raw]) -> dict[str, object]:
    """It may have been saved for an assistant of a later version."""
    asked, agreed = (codec.text(fields.get("protocolVersion")) for fields in (hello.params, result))
    version = min(asked, agreed) if asked in LEGACY_VERSIONS and agreed else agreed or legacy_version(hello)
    return announcing(result) | {"protocolVersion": version}


def announcing(result: dict[str, Raw]) -> dict[str, object]:
    """Offer `listChanged` with every list, since Keyspan itself announces changes."""
    capabilities = {
        name: {**codec.members(value), "listChanged": True} if name in FEATURES and bytes(value) != b"null" else value
        for name, value in codec.members(result.get("capabilities")).items()
    }
    return {**result, "capabilities": capabilities}


def features(result: Mapping[str, object]) -> tuple[str, ...]:
    capabilities = result["capabilities"]
    return tuple(feature for feature in FEATURES if isinstance(capabilities, dict) and feature in capabilities)
