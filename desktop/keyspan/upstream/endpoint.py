"""One server's URL. It sends a request again only when the request is known not to have run."""

import asyncio
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from keyspan.background import preload
from keyspan.errors import NotSent, Problem, Unavailable, Unsupported
from keyspan.net.auth import Credentials
from keyspan.net.route import Routing
from keyspan.text import one_line
from keyspan.urls import host, same_origin, with_key, without_key

if TYPE_CHECKING:
    from keyspan.net.http import Pool, Response

POST_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
STREAM_HEADERS = {"Accept": "text/event-stream"}

_MAX_SENDS = 12
_NAP_SECONDS = 10
_MAX_RATE_LIMIT_WAIT = 30
_RECONNECT_SECONDS = (0.1, 0.4)
"""Enough to ride out a server's restart, and little enough to report an outage at once."""


class Endpoint:
    """Shared by every assistant of a connection, with its warm connections and cookies."""

    def __init__(
        self, url: str, credentials: Credentials, routing: Routing, on_change: Callable[[], None] = lambda: None
    ) -> None:
        self.url = url
        """Where the server's redirects lead."""
        self.transport: type | None = None
        """How a legacy assistant last reached this server."""
        self.outage: Unavailable | None = None
        self._typed_url = url
        self._credentials = credentials
        self._routing = routing
        self._on_change = on_change
        self._pools: list[Pool] = []
        self._skew = 0.0
        self._closed = False

    async def send(
        self, method: str, headers: Mapping[str, str], body: bytes | None = None, url: str | None = None
    ) -> "Response":
        """Return the first response that does not call for sending again. `url` must be on the server's origin."""
        reconnects = iter(_RECONNECT_SECONDS)
        patience: float = _MAX_RATE_LIMIT_WAIT
        target = url or self.url
        for _ in range(_MAX_SENDS):
            pool = await self._pool()
            proof = await self._credentials.proof()
            address = with_key(target, proof.url_key) if proof.url_key else target
            try:
                response = await pool.request(method, address, {**headers, **proof.headers}, body)
            except NotSent as outage:
                if (pause := next(reconnects, None)) is None:
                    self.report(outage)
                    raise
                await asyncio.sleep(pause)
                continue
            status, response.proof = response.status, proof
            if self.outage and status < 500:
                self.report(None)
            if target != self._typed_url and method == "POST" and not url:
                self.url = target if _is_the_server(response) else self._typed_url
            if status < 300:
                if not proof.worked:
                    self._credentials.accepted(proof)
                return response
            if status == 401 or (status == 403 and "insufficient_scope" in response.challenge):
                response.close()
                await self._credentials.rejected(proof, status, response.challenge)
            elif status < 400:
                response.close()
                target = _redirect(response, target)
            elif status == 429 and (pause := _retry_after(response)) is not None and pause <= patience:
                response.close()
                patience -= max(pause, _MAX_RATE_LIMIT_WAIT / 4)
                await asyncio.sleep(pause)
            else:
                return response
        raise Unavailable(
            f"{host(self.url)} kept redirecting or refusing the request.", "Check the URL, then try again."
        )

    def report(self, outage: Unavailable | None) -> None:
        self.outage = outage
        self._on_change()

    async def close(self) -> None:
        self._closed = True
        while self._pools:
            await self._pools.pop().close()

    async def _pool(self) -> "Pool":
        await preload("keyspan.net.http")
        route = await self._routing()
        if self._closed:
            raise Problem("This connection has been removed or changed.", "See it with: keyspan list")
        # The monotonic clock stands still while the machine sleeps, and pooled connections die unnoticed.
        skew, self._skew = self._skew, time.time() - time.monotonic()
        if not self._pools or self._pools[-1].route is not route or self._skew - skew > _NAP_SECONDS:
            from keyspan.net.http import Pool

            self._pools.append(Pool(route))  # Calls in flight finish on the old one.
            if len(self._pools) > 1:
                self._pools[-1].take_cookies(self._pools[-2])
        return self._pools[-1]


def _is_the_server(response: "Response") -> bool:
    """A redirect to a maintenance page, or to an address that has since gone, must not be remembered."""
    if response.status < 300:
        return not response.headers.get("Content-Type", "").startswith("text/html")
    return response.status in (400, 401, 403, 429)


def _redirect(response: "Response", source: str) -> str:
    location, key = response.headers.get("Location", ""), response.proof.url_key
    try:
        target = urljoin(source, without_key(location, key) if key else location)
    except ValueError:
        target = ""
    if source.startswith("https:") and target.startswith(f"http://{host(source)}/"):
        target = "https" + target.removeprefix("http")  # A server behind a TLS proxy may not know its own scheme.
    if response.status not in (307, 308) or not same_origin(target, source):
        raise Unsupported(
            f"{host(source)} redirects to {one_line(target.partition('?')[0])}, where Keyspan does not follow.",
            "If that is the MCP server, connect to that URL instead.",
        )
    return target


def _retry_after(response: "Response") -> float | None:
    value = response.headers.get("Retry-After", "")
    try:
        return int(value) if value.isdigit() else max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None
