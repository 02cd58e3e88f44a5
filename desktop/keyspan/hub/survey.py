"""Tries a credential on its server before anything is stored, and learns what it gives access to."""

from contextlib import suppress
from dataclasses import dataclass, field

from keyspan.channel.views import Space
from keyspan.connections.profile import Profile
from keyspan.errors import Problem, SignInNeeded
from keyspan.guard import results
from keyspan.guard.spaces import own_call, read_spaces
from keyspan.net.proof import Proof
from keyspan.net.route import Routing
from keyspan.relay import listing
from keyspan.relay.endpoint import Endpoint
from keyspan.relay.link import Link
from keyspan.relay.messages import Message
from keyspan.relay.outlet import Outlet
from keyspan.relay.shelf import Content


@dataclass(kw_only=True)
class Findings:
    lists: dict[str, bytes]
    account_id: str = ""
    account: str = ""
    spaces: list[Space] | None = None


@dataclass
class _Fixed:
    tried: Proof = field(default_factory=Proof)

    async def proof(self) -> Proof:
        return self.tried

    def accepted(self, proof: Proof) -> None:
        return None

    async def rejected(self, proof: Proof, status: int, challenge: str) -> None:
        need = SignInNeeded(f"The server answered with HTTP {status}.")
        need.status, need.challenge = status, challenge
        raise need


class Surveyor:
    def __init__(self, profile: Profile, routing: Routing) -> None:
        self._profile = profile
        self._credentials = _Fixed()
        self.endpoint = Endpoint(profile.entry.url, self._credentials, routing)

    async def survey(self, proof: Proof, *, signed_in: bool = True) -> Findings:
        self._credentials.tried = proof
        link = Link(self.endpoint, Outlet())
        try:
            lists = {
                "initialize": await listing.fetch(link, "initialize"),
                "tools/list": await listing.fetch_tools(link),
            }
            findings = Findings(lists=lists)
            if signed_in:
                await self._identify(link, findings)
            return findings
        finally:
            await link.close()

    async def _identify(self, link: Link, findings: Findings) -> None:
        """Neither is a reason to give up a sign-in that works: spaces can be listed later."""
        account, spaces = self._profile.provider.account, self._profile.provider.spaces
        answers: dict[str, Message] = {}
        for tool in {source.tool for source in (account, spaces) if source}:
            if tool in Content("tools/list", findings.lists["tools/list"]).tools:
                with suppress(Problem):
                    answers[tool] = await own_call(link, tool)
        if account and account.tool in answers:
            data = results.data(answers[account.tool])
            findings.account_id = results.text_at(data, account.id)
            findings.account = results.text_at(data, account.label) or findings.account_id
        if spaces and spaces.tool in answers:
            with suppress(Problem):
                findings.spaces = read_spaces(answers[spaces.tool], spaces)
