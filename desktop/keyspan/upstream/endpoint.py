"""Sends single HTTP requests to one server, with its credentials, and says what a failure proves."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import unquote, urljoin

from keyspan.background import preload, start
from keyspan.errors import MayHaveRun, NotSent, Problem, Refused, Unavailable, Unsupported, missing_scope
from keyspan.limits import Limits
from keyspan.mcp import messages
from keyspan.net.auth import Challenge, Credentials, RequestAuth, redact
from keyspan.net.route import Routing
from keyspan.text import one_line
from keyspan.upstream import replies
from keyspan.upstream.redaction import redacted
from keyspan.upstream.replies import HttpError
from keyspan.upstream.retry import Cause, Retry, is_repeatable
from keyspan.urls import host, same_origin, with_key, without_key

if TYPE_CHECKING:
    from keyspan.net.http import Pool, Response

POST_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
STREAM_HEADERS = {"Accept": "text/event-stream"}

_SLEEP_SECONDS = 10
_PROBE_SECONDS = 5
_GATEWAY_ERRORS = (502, 503, 504)  # A GET's 504 is only a gateway giving up on a quiet stream.
_CHECK_ACCOUNT = "Try again, or check what your account may do at the provider."


class Endpoint:
    """One account's server. Every assistant shares it, with its warm connections and cookies."""

    def __init__(
        self,
        url: str,
        credentials: Credentials,
        routing: Routing,
        limits: Limits,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self.limits = limits
        self.transport: type | None = None
        """How a legacy assistant last reached this server."""
        self.outage: Unavailable | None = None
        self.is_replaced = False
        """Set when the connection moves to another server or account, whose credentials this one must not get."""
        self._latest_auth = RequestAuth()
        self._typed_url = url
        self._redirects: dict[tuple[str, str], str] = {}
        self._credentials = credentials
        self._routing = routing
        self._on_change = on_change
        self._pools: list[Pool] = []
        self._clock_skew = 0.0
        self._is_closed = False

    @property
    def url(self) -> str:
        """The server's URL, after its redirects."""
        return self._redirects.get(("POST", self._typed_url), self._typed_url)

    async def send(
        self, method: str, headers: Mapping[str, str], body: bytes | None = None, url: str | None = None
    ) -> "Response":
        """Send a request once, or raise Retry. `url` must be on the server's origin."""
        source = method, url or self._typed_url
        target = self._redirects.get(source) or url or self.url
        pool = await self._pool()
        auth = await self._credentials.authorize(method, target)
        if pool.is_retired:  # While a token was refreshed.
            pool = await self._pool()
        self._check_not_replaced()
        try:
            response = await pool.request(
                method, _address(target, auth), {**headers, **auth.headers}, body, repeatable=is_repeatable()
            )
        except NotSent as outage:
            self.report(outage)
            raise Retry(Cause.NO_CONNECTION, outage, did_not_run=True) from None
        except MayHaveRun as broken:
            raise Retry(Cause.BROKEN_CONNECTION, broken, did_not_run=False) from None
        self._attach(response, auth)
        self._latest_auth = auth
        if self.outage and response.status < 500 and response.status not in (408, 429):
            self.report(None)
        elif response.status in _GATEWAY_ERRORS and (method == "POST" or response.status != 504):
            self.report(Unavailable(f"{host(target)} answered with HTTP {response.status}.", "Try again later."))
        if source in self._redirects and not _is_the_server(response):
            del self._redirects[source]
        if response.status < 300:
            if not auth.worked:
                self._credentials.accepted(auth)
        elif response.status < 400:
            response.close()
            self._redirects[source] = moved = _redirect(response, target)
            problem = Unavailable(f"{host(target)} kept redirecting the request.", "Check the URL, then try again.")
            raise Retry(Cause.REDIRECT, problem, did_not_run=True, detail=moved)
        elif response.status in (401, 403):
            await self._raise_if_unauthorized(response, headers, url)
        elif response.status == 429 and (wait := _retry_after(response)) is not None:
            raise Retry(Cause.RATE_LIMIT, await replies.rejection(response), did_not_run=False, wait=wait)
        return response

    async def refuses_everything(self, error: HttpError, headers: Mapping[str, str], url: str | None = None) -> bool:
        """Whether a harmless request with the same credentials and session is refused in the same way.

        Only that shows a refusal to be the server's, and not the error of a tool that ran.
        """
        refused, body = error.response, messages.request("tools/list").line
        probe = {name: value for name, value in headers.items() if not name.startswith(("Mcp-Name", "Mcp-Param"))}
        probe |= {**POST_HEADERS, **refused.auth.headers} | (
            {"Mcp-Method": "tools/list"} if "Mcp-Method" in probe else {}
        )
        with suppress(Problem, TimeoutError):
            async with asyncio.timeout(_PROBE_SECONDS):
                response = await (await self._pool()).request(
                    "POST", _address(url or self.url, refused.auth), probe, body
                )
                self._attach(response, refused.auth)
                if (response.status, bool(response.challenge)) == (refused.status, bool(refused.challenge)):
                    return (await replies.rejection(response)).code == error.code
                response.close()
        return False

    def report(self, outage: Unavailable | None) -> None:
        """Note whether the server can be reached, for the connection's status."""
        self.outage = outage
        self._on_change()

    async def close(self) -> None:
        """Close every connection, and take no more requests."""
        self._is_closed = True
        while self._pools:
            await self._pools.pop().close()

    async def _raise_if_unauthorized(self, response: "Response", headers: Mapping[str, str], url: str | None) -> None:
        challenge = await _bearer_challenge(response, self.url)
        scope = missing_scope(challenge or {})
        if response.status == 403 and scope is None:
            return

        async def recover() -> None:
            self._check_not_replaced()
            await self._credentials.rejected(response.auth, challenge or {})

        if challenge is None:  # A tool that ran may be passing on the 401 of another service.
            error = await replies.rejection(response)
            raise Retry(Cause.TOKEN, error, partial(self.refuses_everything, error, headers, url), recover)
        response.close()
        refused = Refused("The server refused the new sign-in too, so the request did not run.", _CHECK_ACCOUNT)
        raise Retry(Cause.TOKEN if scope is None else Cause.SCOPE, refused, True, recover, detail=scope or "")

    def _attach(self, response: "Response", auth: RequestAuth) -> None:
        response.auth, response.stall_seconds = auth, self.limits.stall
        # The newest credentials are hidden too, since a stream outlives the token that opened it.
        response.redact = lambda message: redacted(message, auth, self._latest_auth)

    def _check_not_replaced(self) -> None:
        if self.is_replaced:
            raise Refused("The connection has changed server or account, so the request did not run.", "Try again.")

    async def _pool(self) -> "Pool":
        await preload("keyspan.net.http")
        route = await self._routing()
        if self._is_closed:
            raise Problem("This connection has been removed or changed.", "See it with: keyspan list")
        # The monotonic clock stands still while the machine sleeps, and pooled connections die unnoticed.
        skew, self._clock_skew = self._clock_skew, time.time() - time.monotonic()
        if not self._pools or self._pools[-1].route is not route or self._clock_skew - skew > _SLEEP_SECONDS:
            from keyspan.net.http import Pool

            self._pools.append(Pool(route))
            if len(self._pools) > 1:
                self._pools[-1].take_cookies(self._pools[-2])
                start(self._retire(self._pools[-2]))
        return self._pools[-1]

    async def _retire(self, pool: "Pool") -> None:
        await pool.retire()
        if pool in self._pools:
            self._pools.remove(pool)


def _address(url: str, auth: RequestAuth) -> str:
    return with_key(url, auth.url_key) if auth.url_key else url


async def _bearer_challenge(response: "Response", url: str) -> Challenge | None:
    """Return the parameters of the response's Bearer challenge, or None if it has none."""
    if not (header := response.challenge):
        return None
    await preload("mcp.client.oauth")
    import httpx2
    from mcp.client import oauth

    as_sdk = httpx2.Response(401, headers={b"WWW-Authenticate": header.encode(errors="replace")})
    params = dict(parsed.params) if (parsed := oauth.Challenge.from_response(as_sdk, url)) else {}
    return params if params or header.strip().lower() == "bearer" else None


def _is_the_server(response: "Response") -> bool:
    """Whether a redirect is worth remembering: not if it led to a maintenance page, or to an address that has gone."""
    if response.status < 300:
        return not response.headers.get("Content-Type", "").startswith("text/html")
    return response.status in (400, 401, 403, 429)


def _redirect(response: "Response", source: str) -> str:
    location, key = response.headers.get("Location", ""), response.auth.url_key
    try:
        target = urljoin(source, without_key(location, key) if key else location)
    except ValueError:
        target = ""
    if source.startswith("https:") and target.startswith(f"http://{host(source)}/"):
        target = "https" + target.removeprefix("http")  # A server behind a TLS proxy may not know its own scheme.
    if response.status not in (307, 308) or not same_origin(target, source):
        shown = one_line(redact(unquote(target.partition("?")[0]), response.auth.secrets))
        raise Unsupported(
            f"{host(source)} redirects to {shown}, where Keyspan does not follow.",
            "If that is the MCP server, connect to that URL instead.",
        )
    return target


def _retry_after(response: "Response") -> float | None:
    value = response.headers.get("Retry-After", "")
    try:
        return int(value) if value.isdigit() else max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None
