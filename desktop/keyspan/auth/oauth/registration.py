"""One dynamic registration for each authorization server, shared by all accounts and retries."""

import asyncio
import time
from collections import defaultdict
from dataclasses import replace
from typing import Any

from mcp.client.oauth import Discovery

from keyspan.auth.oauth.client import STEPS, OAuth, kept_client
from keyspan.auth.record import Client, Stored
from keyspan.auth.secrets.index import RegistrationHistory
from keyspan.auth.secrets.store import SecretStore

_HOUR = 3600
_ON_SUSPICION_PER_HOUR = 3
_LONGEST_MARGIN = 35 * 24 * _HOUR
"""A grant dies with its client, so a new sign-in should not start on one that is near its end."""


class Registration(Stored, frozen=True, kw_only=True):
    client: Client
    redirect_uri: str
    scopes: list[str] | None
    """Those that the server limited the client to, if it did."""
    renew_at: float | None


class Registrations:
    """`name` is the issuer, with a suffix for a client of another kind."""

    def __init__(self, vault: SecretStore) -> None:
        self.locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """Held from `find` to `register`, so that sign-ins that start together register once."""
        self._vault = vault

    async def find(self, name: str, scopes: list[str]) -> Registration | None:
        slot = f"client/{name}"
        known = None if self._vault.is_stranded(slot) else await self._vault.read(slot, Registration)
        if not known or (known.renew_at is not None and time.time() >= known.renew_at):
            return None
        if known.scopes is not None and not set(scopes) <= set(known.scopes):
            return None
        history = self._history(name)
        return None if history.doubted and len(history.times) < _ON_SUSPICION_PER_HOUR else known

    async def register(
        self, name: str, oauth: OAuth, discovery: Discovery, scopes: list[str], **settings: Any
    ) -> Registration:
        # With every scope that a step-up might ask for, since some servers hold a client to those that it registered.
        wanted = list(dict.fromkeys([*scopes, *discovery.scopes, *oauth.profile.provider.scopes]))
        context = replace(oauth.context(**settings), client_metadata_url=None)
        with oauth.failures():
            client = await STEPS.get_client(context, discovery, wanted)
        kept, now = kept_client(client, client.token_endpoint_auth_method), time.time()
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
        await self._vault.write(f"client/{name}", registration)
        return registration

    async def doubt(self, name: str, doubted: bool) -> None:
        if (history := self._history(name)).doubted != doubted:
            history.doubted = doubted
            await self._vault.ledger.save()

    async def discard(self, name: str) -> None:
        await self._vault.delete(f"client/{name}")

    def _history(self, name: str) -> RegistrationHistory:
        history = self._vault.ledger.pages.registrations.setdefault(name, RegistrationHistory())
        history.times = [moment for moment in history.times if 0 <= time.time() - moment < _HOUR]
        return history
