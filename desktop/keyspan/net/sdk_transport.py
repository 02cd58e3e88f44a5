"""Lets the SDK's httpx2 clients send through `net.http`."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

import httpx2

from keyspan.net.http import Pool, Response
from keyspan.net.private import PublicResolver, ServerLocation, require_public
from keyspan.net.route import Route
from keyspan.urls import same_origin


@dataclass(kw_only=True)
class Transport(httpx2.AsyncBaseTransport):
    """Sends each request on a new connection, since a pooled one may have died and would swallow a refresh token.

    Failures pass through the SDK as Keyspan's own, which say whether the request was sent.
    """

    route: Route
    chosen: Sequence[str]
    """The server's URL, then any other that the user chose. Only these may be private, unless the server is."""
    server_headers: Mapping[str, str] = field(repr=False)
    """For the server's own origin, where a gateway may guard discovery too."""
    location: ServerLocation = field(default_factory=ServerLocation)
    before_send: Callable[[], Awaitable[None]] | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = str(request.url)
        headers = httpx2.Headers(self.server_headers if same_origin(url, self.chosen[0]) else None)
        headers.update(request.headers)
        headers.pop("User-Agent", None)
        pool = Pool(self.route, resolver=await self._guard(request.url), before_send=self.before_send)
        try:
            response = await pool.request(request.method, url, headers, await request.aread())
        except BaseException:
            await pool.close()
            raise
        received = [(name, value.encode(errors="replace")) for name, value in response.headers.items()]
        return httpx2.Response(
            response.status,
            headers=[(name.encode(), value) for name, value in received if name.lower() != "content-encoding"],
            stream=_Body(response, pool),
        )

    async def _guard(self, url: httpx2.URL) -> PublicResolver | None:
        """Refuse a private address, or return the resolver that will. A proxy resolves names itself."""
        chosen = [httpx2.URL(each).raw_host.decode() for each in self.chosen]
        if (target := url.raw_host.decode()) in chosen or await self.location.find(self.chosen[0], self.route):
            return None
        await require_public(target)
        return None if self.route.proxy_for(str(url)) else PublicResolver()


@dataclass
class _Body(httpx2.AsyncByteStream):
    response: Response
    pool: Pool

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while chunk := await self.response.chunk():
            yield chunk

    async def aclose(self) -> None:
        self.response.close()
        await self.pool.close()
