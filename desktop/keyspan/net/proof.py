"""What a request carries to show who sent it. The relay sends it; only `auth` knows where it comes from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol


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
