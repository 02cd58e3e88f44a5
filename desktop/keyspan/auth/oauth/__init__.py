"""OAuth with an authorization server. These modules are slow to import, so they are loaded on first need."""

from typing import TYPE_CHECKING, Any

from keyspan.auth.record import Record
from keyspan.background import preload
from keyspan.config.resolve import ResolvedConnection
from keyspan.net.route import Routing

if TYPE_CHECKING:
    from keyspan.auth.oauth.client import OAuthClient


async def open_client(config: ResolvedConnection, record: Record, routing: Routing, **options: Any) -> "OAuthClient":
    """Return the OAuth client for a connection. `options` are its optional fields."""
    await preload("keyspan.auth.oauth.client")
    from keyspan.auth.oauth.client import OAuthClient

    return OAuthClient(config, record, await routing(), **{"server_url": config.entry.url, **options})
