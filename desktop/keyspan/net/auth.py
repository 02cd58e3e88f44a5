"""How a request is authenticated. `upstream` sends the credentials, and only `auth` knows where they come from."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from keyspan.urls import KEY_SLOT, with_key

Challenge = dict[str, str]
"""The parameters of a `WWW-Authenticate: Bearer` header."""

IDENTIFYING_LENGTH = 16
_CREDENTIAL_HEADER = re.compile("auth|key|token|secret|passw|cookie|credential", re.IGNORECASE)


@dataclass(eq=False)
class RequestAuth:
    """The credentials that a request carries: headers, and a key for the slot in the server's URL."""

    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    url_key: str = field(default="", repr=False)
    worked: bool = False
    """Whether the server has accepted them."""

    @cached_property
    def secrets(self) -> list[str]:
        """Every header's value, and the key in each spelling in which it is sent."""
        return [*secrets_in(self.headers), *filter(None, [self.url_key, with_key(KEY_SLOT, self.url_key)])]

    @cached_property
    def credentials(self) -> list[str]:
        """Those that give access. Another header may only name a tenant, whose id a result must be free to hold."""
        headers = {name: value for name, value in self.headers.items() if _CREDENTIAL_HEADER.search(name)}
        return [*secrets_in(headers or self.headers), *filter(None, [self.url_key])]


class Credentials(Protocol):
    """Provides a connection's credentials, and is told how the server took them."""

    async def authorize(self, method: str, url: str) -> RequestAuth:
        """Return what an HTTP request should carry."""

    def accepted(self, auth: RequestAuth) -> None:
        """Note that the server has accepted `auth` for the first time."""

    async def rejected(self, auth: RequestAuth, challenge: Challenge) -> None:
        """Get new credentials in place of `auth`, or raise why there are none."""


def secrets_in(headers: Mapping[str, str]) -> list[str]:
    """Return the headers' values, less any scheme, such as Bearer."""
    return [value.rpartition(" ")[2] for value in headers.values()]


def redact(text: str, secrets: Iterable[str | None]) -> str:
    """Replace each secret with an ellipsis, even if the server that quotes it has cut it short."""
    for secret in filter(None, secrets):
        text = re.sub(re.escape(secret[:IDENTIFYING_LENGTH]) + r"[\w.~+/=-]*", "…", text.replace(secret, "…"))
    return text
