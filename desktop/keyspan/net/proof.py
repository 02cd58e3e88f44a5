"""What a request carries to show who sent it. The relay sends it; only `auth` knows where it comes from."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

_TELLING = 16
"""This many characters of a secret identify it."""


@dataclass(eq=False)
class Proof:
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    worked: bool = False


class Credentials(Protocol):
    async def proof(self) -> Proof: ...

    def accepted(self, proof: Proof) -> None:
        """The server has taken `proof` for the first time."""

    async def rejected(self, proof: Proof, status: int, challenge: str) -> None:
        """Return if the request is worth sending again, with a new proof. Else raise why not."""


def secrets_in(headers: Mapping[str, str]) -> list[str]:
    """Return their values, less any scheme, such as Bearer."""
    return [value.rpartition(" ")[2] for value in headers.values()]


def redact(text: str, secrets: Iterable[str | None]) -> str:
    """Some servers quote the request in their errors, and may cut a long secret short."""
    for secret in filter(None, secrets):
        text = re.sub(re.escape(secret[:_TELLING]) + r"[\w.~+/=-]*", "…", text.replace(secret, "…"))
    return text
