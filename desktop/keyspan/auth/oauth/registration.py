"""One dynamic registration for each authorization server, shared by all accounts and retries."""

import asyncio
import time
from collections import defaultdict
from dataclasses import replace
from typing import Any

from mcp.client.oauth import Discovery

from keyspan.auth.oauth.client import STEPS, OAuthClient, stored_client
from keyspan.auth.record import Client, Stored
from keyspan.auth.secrets.index import RegistrationHistory
from keyspan.auth.secrets.store import SecretStore

_HOUR = 3600
_ON_SUSPICION_PER_HOUR = 3
_LONGEST_MARGIN = 35 * 24 * _HOUR
"""A grant dies with its client, so a new sign-in should not start on one that is near its end."""


class Registration(Stored, frozen=True, kw_only=True):
    """A dynamically registered client."""

    client: Client
    redirect_uri: str
    scopes: list[str] | None
    """Those that the server limited the client to, if it did."""
    renew_at: float | None


class Registrations:
    """Stores registrations by `name`, which is the issuer, with a suffix for a device client."""

    def __init__(self, store: SecretStore) -> None:
        self.locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """Held from `find` to `register`, so that sign-ins that start together register once."""
        self._store = store

    async def find(self, name: str, scopes: list[str]) -> Registration | None:
        """Return a stored registration that can still ask for these scopes."""
        slot = f"client/{name}"
        known = None if self._store.is_stranded(slot) else await self._store.read(slot, Registration)
        if not known or (known.renew_at is not None and time.time() >= known.renew_at):
            return None
        if known.scopes is not None and not set(scopes) <= set(known.scopes):
            return None
        history = self._history(name)
        return None if history.doubted and len(history.times) < _ON_SUSPICION_PER_HOUR else known

    async def register(
        self, name: str, oauth: OAuthClient, discovery: Discovery, scopes: list[str], **settings: Any
    ) -> Registration:
        """Register a new client, and store it."""
        # With every scope that a step-up might ask for, since some servers hold a client to those that it registered.
        wanted = list(dict.fromkeys([*scopes, *discovery.scopes, *oauth.config.provider.scopes]))
        context = replace(oauth.context(**settings), client_metadata_url=None)
        with oauth.translating_errors():
            client = await STEPS.get_client(context, discovery, wanted)
        kept, now = stored_client(client, client.token_endpoint_auth_method), time.time()
        end = kept.expires_at
        registration = Registration(
            client=kept,
            redirect_uri=settings["redirect_uri"],
            scopes=wanted if client.extra.get("scope") and wanted else None,
            renew_at=end and end - min(_LONGEST_MARGIN, (end - now) / 2),
        )
        history = self._history(name)
        history.times.append(now)
        history.doubted = False
        await self._store.write(f"client/{name}", registration)
        return registration

    async def doubt(self, name: str, doubted: bool) -> None:
        """Note whether the provider may have forgotten the client."""
        if (history := self._history(name)).doubted != doubted:
            history.doubted = doubted
            await self._store.index.save()

    async def discard(self, name: str) -> None:
        """Delete a registration that the provider has refused."""
        await self._store.delete(f"client/{name}")

    def _history(self, name: str) -> RegistrationHistory:
        history = self._store.index.registrations.setdefault(name, RegistrationHistory())
        history.times = [moment for moment in history.times if 0 <= time.time() - moment < _HOUR]
        return history
