"""Tries a credential on its server before anything is stored, and learns what it gives access to."""

from contextlib import suppress
from dataclasses import dataclass, field

from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Problem, SignInNeeded
from keyspan.guard.spaces import own_call, read_spaces
from keyspan.mcp import results
from keyspan.mcp.messages import Message
from keyspan.model import Space
from keyspan.net.auth import RequestAuth
from keyspan.net.route import Routing
from keyspan.upstream import listing
from keyspan.upstream.client import Link
from keyspan.upstream.endpoint import Endpoint
from keyspan.upstream.list_cache import ListResult
from keyspan.upstream.sink import MessageSink


@dataclass(kw_only=True)
class Findings:
    lists: dict[str, bytes]
    account_id: str = ""
    account: str = ""
    spaces: list[Space] | None = None


@dataclass
class _Fixed:
    tried: RequestAuth = field(default_factory=RequestAuth)

    async def proof(self) -> RequestAuth:
        return self.tried

    def accepted(self, proof: RequestAuth) -> None:
        return None

    async def rejected(self, proof: RequestAuth, status: int, challenge: str) -> None:
        need = SignInNeeded(f"The server answered with HTTP {status}.")
        need.status, need.challenge = status, challenge
        raise need


class Surveyor:
    def __init__(self, profile: ResolvedConnection, routing: Routing) -> None:
        self._profile = profile
        self._credentials = _Fixed()
        self.endpoint = Endpoint(profile.entry.url, self._credentials, routing)

    async def survey(self, proof: RequestAuth, *, signed_in: bool = True) -> Findings:
        self._credentials.tried = proof
        link = Link(self.endpoint, MessageSink())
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
            if tool in ListResult("tools/list", findings.lists["tools/list"]).tools:
                with suppress(Problem):
                    answers[tool] = await own_call(link, tool)
        if account and account.tool in answers:
            data = results.data(answers[account.tool])
            findings.account_id = results.text_at(data, account.id)
            findings.account = results.text_at(data, account.label) or findings.account_id
        if spaces and spaces.tool in answers:
            with suppress(Problem):
                findings.spaces = read_spaces(answers[spaces.tool], spaces)
