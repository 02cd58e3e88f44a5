"""One connection's credentials: it gives them to requests, and refreshes, replaces and revokes them."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from keyspan import background
from keyspan.auth import oauth
from keyspan.auth.credentials import CredentialCache
from keyspan.auth.record import Record, blank, with_secrets
from keyspan.auth.refresh import TokenRefresher
from keyspan.auth.secrets.store import SecretStore
from keyspan.auth.state import Event, SignInState, Status
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Locked, NeedsUser, Problem, Refused, SignInNeeded, Unavailable, missing_scope
from keyspan.ipc.views import Revocation
from keyspan.limits import Limits
from keyspan.model import AuthMethod, Secrets
from keyspan.net.auth import Challenge, RequestAuth
from keyspan.net.route import Routing
from keyspan.text import one_line

_REFUSED_TOKENS = 2  # A server that refuses this many new tokens in a row will not take the next one either.
_REFUSED_PAUSE_SECONDS = 60
_LOCKED_RETRY_SECONDS = 3600
_REVOKE_THERE = "To be sure, remove Keyspan in the provider's own settings."


class Authenticator:
    """The only owner of a connection's tokens. `config` returns the connection's current configuration."""

    def __init__(
        self,
        config: Callable[[], ResolvedConnection],
        store: SecretStore,
        routing: Routing,
        limits: Limits,
        on_change: Callable[[], None],
        log: Callable[[str], None],
    ) -> None:
        self._config = config
        self._routing = routing
        self._limits = limits
        self._on_change = on_change
        self._cache = CredentialCache(config, store, self.invalidate)
        self._refresher = TokenRefresher(self._cache, store, routing, self.invalidate, log)
        self._auth = RequestAuth()
        self._good_until = 0.0
        self._refused_tokens = 0
        self._refused_at = self._locked_at = 0.0

    @property
    def state(self) -> SignInState:
        """The sign-in's stored state."""
        return self._cache.state

    @property
    def locked(self) -> Locked | None:
        """Why the credentials could not be read, or a refresh that is due could not be stored."""
        held_back = self._refresher.problem
        return self._cache.locked or (held_back if isinstance(held_back, Locked) else None)

    @property
    def unsaved(self) -> Locked | None:
        """Why the newest token is in memory only, if it is."""
        return self._cache.unsaved

    @property
    def refresh_problem(self) -> Problem | None:
        """Why the last refresh failed, if it did."""
        return self._refresher.problem

    @refresh_problem.setter
    def refresh_problem(self, problem: Problem | None) -> None:
        self._refresher.problem = problem

    @property
    def awaits_keychain(self) -> bool:
        """Whether it is signed in, and its credentials have yet to be read or were last found locked."""
        return (self._cache.in_memory is None or bool(self.locked)) and self.state.status is Status.ACTIVE

    async def authorize(self, method: str, url: str) -> RequestAuth:
        """Return what an HTTP request should carry, after refreshing a token that has expired."""
        return self._auth if time.time() < self._good_until else await self._current()

    def accepted(self, auth: RequestAuth) -> None:
        """Note that the server has accepted `auth` for the first time."""
        auth.worked = True
        if auth is self._auth:
            self._refused_tokens = 0
            if self.state.refusal:
                self._cache.update_state_soon(refusal="")

    async def rejected(self, auth: RequestAuth, challenge: Challenge) -> None:
        """Get a new token in place of `auth`, or raise why there is none."""
        if auth is not await self._current():
            return  # The refusal came late, and there is a newer token already.
        record, config = await self._cache.record(), self._config()
        if (scope := missing_scope(challenge)) is not None:
            wanted = f"the scope '{one_line(scope)}'" if scope else "a further scope"
            raise self._needs_sign_in(challenge, f"The sign-in lacks {wanted}.")
        if record.way is AuthMethod.KEY:
            auth.worked = False
            raise self._refuse(Refused("The server refused the key.", action=config.sign_in))
        if not record.grant or self.state.has_ended:
            if self.state.status is Status.OPEN and not config.provider.tools.open:
                self._cache.update_state_soon(Event.REFUSED)
            raise self._needs_sign_in(challenge)
        if not auth.worked and not self._refresher.problem and not self._may_try_another_token():
            raise self._refuse(self._needs_sign_in(challenge, "The server refuses even a new token."))
        await self._wait_for_refresh()
        if self.state.has_ended and not config.provider.tools.open:
            self.check_not_revoked()
            raise self._needs_sign_in(challenge)

    def check_not_revoked(self) -> None:
        """Raise Refused if the user has revoked the connection."""
        if self.state.status is Status.REVOKED:
            config = self._config()
            raise Refused(f"Access to {config.name} was revoked.", "Only the user can undo that.", config.sign_in)

    def invalidate(self) -> None:
        """Work the credentials out again for the next request, because they or the configuration have changed."""
        self._good_until = 0
        self._on_change()

    def note_keychain(self, locked: Locked | None) -> None:
        """Note whether the keychain is locked, without trying to read from it."""
        self._cache.locked = locked if self.awaits_keychain and self._cache.in_memory is None else None
        if not locked and self.locked:
            self._refresher.reset()
            self.invalidate()

    async def flush(self) -> Locked | None:
        """Try to store a token that is in memory only. Return why it still is."""
        await self._cache.flush()
        return self.unsaved

    async def update_state(self, event: Event | None = None, **fields: Any) -> None:
        """Change the sign-in's stored state."""
        await self._cache.update_state(event, **fields)

    def due(self, in_use: bool) -> float:
        """Return when `maintain` next has something to do."""
        if self.state.has_ended:
            return math.inf
        record, due = self._cache.in_memory, self.state.idle_refresh_time(self._config().provider.tokens)
        if record is None:
            return max(due, self._locked_at + _LOCKED_RETRY_SECONDS)
        if not record.is_renewable:
            return math.inf
        if self.unsaved:  # The stored state does not show the latest refresh.
            due = math.inf
        return max(min(due, record.refresh_at if in_use else math.inf), self._refresher.earliest(record))

    async def maintain(self, in_use: bool) -> None:
        """Refresh ahead of time, if that is due. It never opens a browser."""
        if time.time() >= self.due(in_use):
            self._locked_at = time.time()
            await self._cache.record()
            self._locked_at = 0
            if time.time() >= self.due(in_use):
                await self._refresher.refresh_early()

    async def record_for(self, config: ResolvedConnection) -> Record:
        """Return the record that a sign-in with this configuration starts from."""
        previous = await self._cache.replaceable()
        return previous if previous and previous.fits(config) else blank(config)

    async def store_verified(
        self, record: Record, on_switch: Callable[[], None], *, is_another_account: bool, **fields: Any
    ) -> None:
        """Put credentials in force that the server has accepted. An OAuth record with no grant means it needs none.

        `on_switch` runs at the moment of the switch, and may raise to prevent it. `fields` go into the state.
        """
        grant, now = record.grant, time.time()
        is_open = record.way is AuthMethod.OAUTH and not grant
        async with self._refresher.lock:
            previous = await self._cache.replaceable()
            await self._cache.replace(
                record.signed_out() if is_open else record,
                Event.FOUND_OPEN if is_open else Event.SIGNED_IN,
                on_switch,
                scopes=grant.scopes if grant else [],
                signed_in_at=now if grant else None,
                refreshed_at=now if grant else None,
                ends_at=grant.expires_at if grant and not record.is_renewable else None,
                client_ends_at=grant.client.expires_at if grant else None,
                unanswered=0,
                declined_at=0,
                **fields,
            )
        self._reset()
        # A second sign-in to one account may share the first's grant, so that one is left to lapse.
        if previous and (is_another_account or previous.way is not record.way):
            background.start(self.revoke_at_provider(previous))

    async def store_untried(self, config: ResolvedConnection, secrets: Secrets, on_switch: Callable[[], None]) -> None:
        """Put secrets in force without trying them. A change of auth method revokes the old credential."""
        async with self._refresher.lock:
            previous = await self._cache.replaceable()
            fits = previous and previous.fits(config)
            record = with_secrets(await self.record_for(config), secrets) if fits or secrets != Secrets() else None
            if record and record.way is AuthMethod.KEY:
                await self._cache.replace(record, Event.SIGNED_IN, on_switch, account_id="", account="")
            else:
                await self._cache.replace(record, None if fits else Event.CLEARED, on_switch)
        self._reset()
        if previous and not fits:
            background.start(self.revoke_at_provider(previous))

    async def revoke(self, *, forget: bool) -> Revocation:
        """End the sign-in, here at once and then at the provider. `forget` also deletes a client's own secrets."""
        with suppress(Locked):  # It holds in memory, and a full disk must not keep the provider from being told.
            await self.update_state(Event.REVOKED, scopes=[], used=True)
        async with self._refresher.lock:
            try:
                record = await self._cache.stored()
            except Locked as locked:
                if forget:
                    await self._cache.replace(None, None)
                advice = _REVOKE_THERE if forget else "Once it is unlocked, revoke again."
                blocked = f"{self._config().name} is now blocked here, but the server could not be told."
                return Revocation(complete=False, message=f"{blocked} {locked.what} {advice}")
            outcome = await self.revoke_at_provider(record)
            later = " The keychain is locked, so its entries will go once it is unlocked."
            for kept in (record.signed_out() if record and not forget else None, None):
                try:
                    later = "" if await self._cache.replace(kept, None) else later
                    break
                except Locked as locked:
                    later = later if kept else f" Its stored entries will go later: {locked.what}"
        self._reset()
        return Revocation(complete=outcome.complete, message=outcome.message + later)

    async def revoke_at_provider(self, record: Record | None) -> Revocation:
        """Ask the provider to end a record's grant, and say how that went."""
        name = self._config().name
        if record and record.way is AuthMethod.KEY:
            message = f"Deleted the key for {name} from this machine. It works until you delete it at the provider too."
            return Revocation(complete=False, message=message)
        if not record or not record.grant:
            return Revocation(complete=True, message=f"Revoked {name}. It had no sign-in to end.")
        try:
            if await (await oauth.open_client(self._config(), record, self._routing)).revoke(record.grant):
                return Revocation(complete=True, message=f"Revoked {name} at the server, and deleted its tokens.")
            cause = "It offers no way to revoke."
        except Problem as problem:
            cause = problem.what
        message = f"Deleted the tokens for {name}, but the server could not be told. {cause} {_REVOKE_THERE}"
        return Revocation(complete=False, message=message)

    async def close(self) -> None:
        """Finish and store any refresh, and start no more."""
        await self._refresher.close()

    async def _current(self) -> RequestAuth:
        self.check_not_revoked()
        record = await self._cache.record()
        if not self.state.has_ended:
            if (record.way is AuthMethod.CLIENT_CREDENTIALS and not record.grant) or time.time() >= record.expires_at:
                await self._wait_for_refresh()
            elif time.time() >= self._refresh_time(record):
                self._refresher.refresh_early.start()
        self.check_not_revoked()
        record, config = self._cache.in_memory or record, self._config()
        if not self.state.has_ended:
            auth, self._good_until = record.auth(config), min(self._refresh_time(record), record.expires_at)
        elif record.way is AuthMethod.OAUTH and config.provider.tools.open:
            auth, self._good_until = RequestAuth(record.headers), math.inf
        else:
            raise self._needs_sign_in(None)
        if (auth.headers, auth.url_key) != (self._auth.headers, self._auth.url_key):
            # A stored token was verified at sign-in; only one that replaces another has yet to be accepted.
            auth.worked = not self._auth.secrets and not self.state.refusal
            self._auth = auth
        return self._auth

    async def _wait_for_refresh(self) -> None:
        try:
            await background.join(self._refresher.refresh.start(), self._limits.reply)
        except TimeoutError:
            what = "The provider is slow to renew the sign-in, so the request did not run."
            raise Unavailable(what, "Keyspan is still waiting for it. Try again soon.") from None

    def _refresh_time(self, record: Record) -> float:
        return max(record.refresh_at, self._refresher.earliest(record)) if record.is_renewable else math.inf

    def _may_try_another_token(self) -> bool:
        if self._refresher.refresh.running:
            return True
        if self._refused_tokens >= _REFUSED_TOKENS and 0 <= time.time() - self._refused_at < _REFUSED_PAUSE_SECONDS:
            return False
        self._refused_tokens, self._refused_at = self._refused_tokens + 1, time.time()
        return True

    def _refuse(self, refusal: NeedsUser) -> NeedsUser:
        self._cache.update_state_soon(refusal=refusal.what)
        return refusal

    def _needs_sign_in(self, challenge: Challenge | None, what: str = "") -> NeedsUser:
        config, ended = self._config(), self.state.status is Status.EXPIRED
        what = what or (f"The sign-in to {config.name} has ended." if ended else f"{config.name} needs a sign-in.")
        if config.entry.way is AuthMethod.OAUTH:
            return SignInNeeded(what, config.sign_in, challenge)
        return Refused(what, action=config.sign_in)

    def _reset(self) -> None:
        self._refused_tokens = 0
        self._refresher.reset()
        self.invalidate()
