"""The loopback listener that a browser comes back to. It is open only during a sign-in."""

import asyncio
import html
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from string import Template
from urllib.parse import parse_qs, urlsplit

from aiohttp import web

from keyspan.errors import Problem
from keyspan.system.files import RESOURCES
from keyspan.text import visible

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Connection": "close",
}


class PendingRedirect:
    """One expected redirect from the browser, which is kept waiting until the outcome of the sign-in is known."""

    def __init__(self, state: str) -> None:
        self.state = state
        self.url: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.page: asyncio.Future[tuple[str, str, str]] = asyncio.get_running_loop().create_future()

    def receive(self, url: str) -> None:
        """Take the URL that the browser was redirected to."""
        if not self.url.done():
            self.url.set_result(url)

    def paste(self, url: str) -> None:
        """Take that URL from the user, whose browser is on another machine."""
        try:
            states = parse_qs(urlsplit(url := url.strip().strip("'\"<>")).query).get("state")
        except ValueError:
            states = None
        if states != [self.state] or "code_challenge=" in url:
            raise Problem(
                "That is not the address at which this sign-in ended.",
                "Approve in the browser, then copy the whole address of the page that fails to load.",
            )
        self.receive(url)

    def respond(self, tone: str, title: str, detail: str) -> None:
        """Give the browser its page, unless it has one. `tone` is good, bad or neutral."""
        if not self.page.done():
            self.page.set_result((tone, title, detail))


class CallbackServer:
    """Listens for redirects. Sign-ins that share a port share its listener, and are told apart by `state`."""

    def __init__(self) -> None:
        self._runners: dict[int, web.ServerRunner] = {}
        self._users: Counter[int] = Counter()
        self._pending: dict[str, PendingRedirect] = {}
        self._switching = asyncio.Lock()

    @asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[int]:
        """Yield the port, which is any free one if 0 was asked for. Raises OSError if it is taken."""
        async with self._switching:
            if port not in self._runners:
                runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=2)
                await runner.setup()
                await web.TCPSite(runner, host, port).start()
                port = runner.addresses[0][1]
                self._runners[port] = runner
            self._users[port] += 1
        try:
            yield port
        finally:
            await asyncio.shield(self._release(port))

    @contextmanager
    def expecting(self, state: str) -> Iterator[PendingRedirect]:
        """Accept a redirect with this `state` for the length of the block."""
        redirect = self._pending[state] = PendingRedirect(state)
        try:
            yield redirect
        finally:
            redirect.respond("bad", "Not connected", "This sign-in was cancelled.")
            del self._pending[state]

    async def _release(self, port: int) -> None:
        async with self._switching:
            self._users[port] -= 1
            if not self._users[port]:
                await self._runners.pop(port).cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        redirect = self._pending.get(request.query.get("state", "")) if request.method == "GET" else None
        if not redirect:
            return _page(400, "bad", "This sign-in is not active", "Use the newest tab, or start again from Keyspan.")
        redirect.receive(f"http://localhost{request.raw_path}")
        tone, title, detail = await asyncio.shield(redirect.page)
        return _page(400 if tone == "bad" else 200, tone, title, detail)


def _page(status: int, tone: str, title: str, detail: str) -> web.Response:
    template = Template((RESOURCES / "callback.html").read_text(encoding="utf-8"))
    text = template.substitute(tone=tone, title=html.escape(visible(title)), detail=html.escape(visible(detail)))
    return web.Response(status=status, text=text, content_type="text/html", headers=_HEADERS)
