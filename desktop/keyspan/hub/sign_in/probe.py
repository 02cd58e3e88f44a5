"""Tries credentials on their server before anything is stored, and learns what they give access to."""

from contextlib import suppress
from dataclasses import dataclass, field

from keyspan.config.catalog import Provider
from keyspan.errors import Problem, SignInNeeded
from keyspan.guard.spaces import read_spaces
from keyspan.hub.connection import Connection
from keyspan.mcp import results
from keyspan.mcp.messages import Message
from keyspan.mcp.tools import ListResult
from keyspan.model import Space
from keyspan.net.auth import Challenge, RequestAuth
from keyspan.upstream.client import Upstream
from keyspan.upstream.endpoint import Endpoint
from keyspan.upstream.list_fetcher import fetch, unless_unsupported
from keyspan.upstream.sink import MessageSink


@dataclass(kw_only=True)
class ProbeResult:
    """A server's handshake and tools, by method, and the account and spaces if the catalog says how to get them."""

    lists: dict[str, bytes]
    account_id: str = ""
    account: str = ""
    spaces: list[Space] | None = None


@dataclass
class FixedCredentials:
    """`Credentials` that are never refreshed."""

    auth: RequestAuth = field(default_factory=RequestAuth)

    async def authorize(self, method: str, url: str) -> RequestAuth:
        return self.auth

    def accepted(self, auth: RequestAuth) -> None:
        return None

    async def rejected(self, auth: RequestAuth, challenge: Challenge) -> None:
        raise SignInNeeded("The server did not accept it.", challenge=challenge)


async def probe(endpoint: Endpoint, connection: Connection, provider: Provider | None) -> ProbeResult:
    """List the server's tools and, given its catalog entry, the account and its spaces."""
    upstream = Upstream(endpoint, MessageSink())
    try:
        lists = {"initialize": await fetch(upstream, "initialize"), "tools/list": ListResult("tools/list").raw}
        async with unless_unsupported(upstream, "tools/list"):
            lists["tools/list"] = await fetch(upstream, "tools/list")
        result = ProbeResult(lists=lists)
        if provider:
            await _identify(upstream, connection, provider, result)
        return result
    finally:
        await upstream.close()


async def _identify(upstream: Upstream, connection: Connection, provider: Provider, result: ProbeResult) -> None:
    """Add the account and the spaces. A failure is no reason to give up a sign-in that works."""
    account, spaces = provider.account, provider.spaces
    answers: dict[str, Message] = {}
    for tool in {source.tool for source in (account, spaces) if source}:
        if tool in ListResult("tools/list", result.lists["tools/list"]).tools:
            with suppress(Problem):
                answers[tool] = await connection.call_own_tool(upstream, tool)
    if account and account.tool in answers:
        data = results.data(answers[account.tool])
        result.account_id = results.text_at(data, account.id)
        result.account = results.text_at(data, account.label) or result.account_id
    if spaces and spaces.tool in answers:
        with suppress(Problem):
            result.spaces = read_spaces(answers[spaces.tool], spaces)
