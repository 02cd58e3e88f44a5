"""A connection's credentials, for as long as it stays with one server and one account."""

from dataclasses import dataclass

from keyspan.errors import Refused
from keyspan.net.auth import Credentials, RequestAuth


@dataclass
class Lease:
    """A request from before a change must not be sent again with the credentials from after it."""

    lender: Credentials
    is_over: bool = False

    async def proof(self) -> RequestAuth:
        proof = await self.lender.proof()
        self._check()
        return proof

    def accepted(self, proof: RequestAuth) -> None:
        self.lender.accepted(proof)

    async def rejected(self, proof: RequestAuth, status: int, challenge: str) -> None:
        self._check()
        await self.lender.rejected(proof, status, challenge)

    def _check(self) -> None:
        if self.is_over:
            raise Refused("The connection has changed server or account, so the request did not run.", "Try again.")
