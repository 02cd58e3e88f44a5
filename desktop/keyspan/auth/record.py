"""What the keychain holds for one connection. The format is Keyspan's own, so that no SDK upgrade can strand it."""

import math
import re
from typing import Literal, TypeVar

import msgspec

from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Locked, Problem
from keyspan.model import AuthMethod, Secrets
from keyspan.net.auth import RequestAuth, redact, secrets_in
from keyspan.text import one_line
from keyspan.urls import KEY_SLOT, origin

VERSION = 1
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_OWN_HEADERS = re.compile(r"host|origin|accept|connection|transfer-encoding|(content|mcp)-.*", re.IGNORECASE)
_MAX_SECRET = 16_384
_REFRESH_MARGIN_SECONDS = 300


class Secret(msgspec.Struct, frozen=True, kw_only=True):
    """A value that never shows its contents in a log."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(…)"


class Stored(Secret, frozen=True, kw_only=True):
    """A versioned record in the secret store."""

    version: int = VERSION


Kind = TypeVar("Kind", bound=Stored)


class Client(Secret, frozen=True, kw_only=True):
    """The OAuth client that a grant was issued to."""

    id: str
    kind: Literal["pre_registered", "metadata_document", "dynamic"]
    secret: str | None = None
    """Only a dynamic client's: the user's own is in the Record."""
    auth_method: str | None = None
    expires_at: float | None = None


class ClientRejected(Problem):
    """The provider does not know this client, or does not take its secret."""


class Grant(Secret, frozen=True, kw_only=True):
    """OAuth tokens, and all that is needed to refresh or revoke them."""

    access_token: str
    refresh_token: str | None
    issued_at: float
    expires_at: float | None
    scopes: list[str]
    requested_scopes: list[str]
    resource: str | None
    issuer: str
    token_endpoint: str
    revocation_endpoint: str | None
    auth_methods: list[str]
    client: Client
    server_is_private: bool | None = None
    """Whether the server was on the user's own network when they signed in, if that is known."""


class Record(Stored, frozen=True, kw_only=True):
    """All of one connection's secrets."""

    origin: str
    """The only one that may be sent these credentials."""
    way: AuthMethod
    api_key: str | None = None
    headers: dict[str, str] = {}
    client_secret: str | None = None
    private_key: str | None = None
    client_issuer: str | None = None
    """The only authorization server that may be sent the user's own client, from its first use on."""
    grant: Grant | None = None
    generation: int = 0
    """Counts refresh tokens, so that the index can refer to one without holding it."""

    @property
    def is_renewable(self) -> bool:
        """Whether a new access token can be had without the user."""
        return bool(self.grant and (self.grant.refresh_token or self.way is AuthMethod.CLIENT_CREDENTIALS))

    @property
    def expires_at(self) -> float:
        """When the access token expires. With no stated lifetime, it is used until it is refused."""
        return self.grant.expires_at if self.grant and self.grant.expires_at else math.inf

    @property
    def refresh_at(self) -> float:
        """When to refresh it, early enough that no call has to wait."""
        lifetime = self.expires_at - self.grant.issued_at if self.grant else math.inf
        return self.expires_at - min(_REFRESH_MARGIN_SECONDS, lifetime / 4)

    def fits(self, config: ResolvedConnection) -> bool:
        """Whether it was made for this connection's origin and auth method."""
        return (self.origin, self.way) == (origin(config.entry.url), config.entry.way)

    def with_grant(self, grant: Grant) -> "Record":
        """Return a copy with new tokens."""
        issuer = grant.issuer if grant.client.kind == "pre_registered" else self.client_issuer
        is_new = not self.grant or self.grant.refresh_token != grant.refresh_token
        return msgspec.structs.replace(self, grant=grant, client_issuer=issuer, generation=self.generation + is_new)

    def signed_out(self) -> "Record | None":
        """Return what a later sign-in would need again, if anything."""
        if self.way is AuthMethod.KEY or not (self.headers or self.client_secret or self.private_key):
            return None
        return msgspec.structs.replace(self, grant=None)

    def auth(self, config: ResolvedConnection) -> RequestAuth:
        """Return what a request to the server carries."""
        if self.api_key and KEY_SLOT in config.entry.url:
            return RequestAuth(self.headers, self.api_key)
        if self.api_key and (header := config.provider.key.header):
            return RequestAuth(self.headers | {header: self.api_key})
        if token := self.api_key or (self.grant and self.grant.access_token):
            others = {name: value for name, value in self.headers.items() if name.lower() != "authorization"}
            return RequestAuth(others | {"Authorization": f"Bearer {token}"})
        return RequestAuth(self.headers)

    def redact(self, text: str) -> str:
        """Hide each of these secrets that a text quotes."""
        grant = self.grant
        tokens = [grant.access_token, grant.refresh_token, grant.client.secret] if grant else []
        return redact(text, [self.api_key, self.client_secret, *secrets_in(self.headers), *tokens])


def blank(config: ResolvedConnection) -> Record:
    """Return the record of a connection that has no secrets."""
    return Record(origin=origin(config.entry.url), way=config.entry.way)


def with_secrets(record: Record, given: Secrets) -> Record:
    """Return `record` with what the user has just typed, checked and trimmed."""
    changes: dict[str, object] = {}
    if given.api_key is not None:
        changes["api_key"] = re.sub(r"(?i)^bearer\s+", "", _header_value(given.api_key, "The key"))
    if given.headers:
        for name in given.headers:
            if not _HEADER_NAME.fullmatch(name) or _OWN_HEADERS.fullmatch(name):
                shown = one_line(re.split(r"[:=]", name)[0])  # What follows may be the secret.
                raise Problem(f"'{shown}' cannot be set as a header.", "Give only a name, such as X-Api-Key.")
        replaced = {name.lower() for name in given.headers}
        kept = {name: value for name, value in record.headers.items() if name.lower() not in replaced}
        changes["headers"] = kept | {name: _header_value(value, name) for name, value in given.headers.items()}
    if given.client_secret is not None:
        secret = _header_value(given.client_secret, "The client secret")
        changes |= {"client_secret": secret, "private_key": None, "client_issuer": None}
    if given.private_key is not None:
        changes |= {"private_key": given.private_key, "client_secret": None, "client_issuer": None}
    return msgspec.structs.replace(record, **changes)


def unpack(data: bytes, kind: type[Kind]) -> Kind:
    """Decode a stored record. Raises Locked if it is damaged or too new."""
    try:
        if msgspec.json.decode(data, type=Stored).version > VERSION:
            raise Locked("This sign-in was stored by a newer Keyspan.", "Upgrade Keyspan; it has been left as it is.")
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError:
        raise Locked("The stored sign-in is damaged.", "Remove the connection, and connect again.") from None


def _header_value(typed: str, what: str) -> str:
    value = typed.removeprefix("\ufeff").strip()
    if not value:
        raise Problem(f"{what} is empty.", "Paste it again.")
    if not (value.isascii() and value.isprintable()) or len(value) > _MAX_SECRET:
        raise Problem(f"{what} is too long, or holds a line break or other stray character.", "Copy it again.")
    return value
