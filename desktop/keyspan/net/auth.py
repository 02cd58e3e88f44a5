"""What a request carries to show who sent it. The relay sends it; only `auth` knows where it comes from."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from keyspan.urls import KEY_SLOT, with_key

_TELLING = 16
"""This many characters of a secret identify it."""


@dataclass(eq=False)
class RequestAuth:
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    url_key: str = field(default="", repr=False)
    """For the slot in the server's URL."""
    worked: bool = False

    @property
    def secrets(self) -> list[str]:
        return [*secrets_in(self.headers), *filter(None, [self.url_key, with_key(KEY_SLOT, self.url_key)])]


class Credentials(Protocol):
    async def proof(self) -> RequestAuth: ...

    def accepted(self, proof: RequestAuth) -> None:
        """The server has taken `proof` for the first time."""

    async def rejected(self, proof: RequestAuth, status: int, challenge: str) -> None:
        """Return if the request is worth sending again, with a new proof. Else raise why not."""


def secrets_in(headers: Mapping[str, str]) -> list[str]:
    """Return their values, less any scheme, such as Bearer."""
    return [value.rpartition(" ")[2] for value in headers.values()]


def redact(text: str, secrets: Iterable[str | None]) -> str:
    """Some servers quote the request in their errors, and may cut a long secret short."""
    for secret in filter(None, secrets):
        text = re.sub(re.escape(secret[:_TELLING]) + r"[\w.~+/=-]*", "…", text.replace(secret, "…"))
    return text
