"""How a request is authenticated. `upstream` sends the credentials, and only `auth` knows where they come from."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from keyspan.urls import KEY_SLOT, with_key

Challenge = dict[str, str]
"""The parameters of a `WWW-Authenticate: Bearer` header."""

_IDENTIFYING_LENGTH = 16


@dataclass(eq=False)
class RequestAuth:
    """The credentials that a request carries: headers, and a key for the slot in the server's URL."""

    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    url_key: str = field(default="", repr=False)
    worked: bool = False
    """Whether the server has accepted them."""

    @property
    def secrets(self) -> list[str]:
        """Each secret, in every spelling in which it is sent."""
        return [*secrets_in(self.headers), *filter(None, [self.url_key, with_key(KEY_SLOT, self.url_key)])]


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
        text = re.sub(re.escape(secret[:_IDENTIFYING_LENGTH]) + r"[\w.~+/=-]*", "…", text.replace(secret, "…"))
    return text
