"""Lets the SDK wait longer than its own time limit for one reply, without sending the request again."""

import asyncio

import httpx2

from keyspan import background

_MOST_BYTES = 256 * 1024


class SendOnce(httpx2.AsyncBaseTransport):
    """Sends one request to each URL. Asking again joins that request, which goes on when its asker gives up."""

    def __init__(self, transport: httpx2.AsyncBaseTransport) -> None:
        self._transport = transport
        self._exchanges: dict[httpx2.URL, asyncio.Task[tuple[int, httpx2.Headers, bytes]]] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.url not in self._exchanges:
            self._exchanges[request.url] = background.start(self._exchange(request))
        status, headers, body = await background.join(self._exchanges[request.url])
        return httpx2.Response(status, headers=headers, stream=httpx2.ByteStream(body))

    def cancel(self) -> None:
        """Give up on every request."""
        for exchange in self._exchanges.values():
            exchange.cancel()

    async def _exchange(self, request: httpx2.Request) -> tuple[int, httpx2.Headers, bytes]:
        response, body = await self._transport.handle_async_request(request), b""
        try:
            async for chunk in response.aiter_raw():
                if len(body := body + chunk) > _MOST_BYTES:
                    break
        finally:
            await response.aclose()
        return response.status_code, response.headers, body
