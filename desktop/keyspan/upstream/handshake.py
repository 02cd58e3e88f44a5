"""Finds out how a server can serve a legacy assistant."""

from collections.abc import Awaitable, Callable

from keyspan.errors import Problem, Unsupported
from keyspan.mcp.protocol import MODERN_ERRORS
from keyspan.upstream.endpoint import Endpoint
from keyspan.upstream.replies import Rejected, is_refusal
from keyspan.upstream.session import Session
from keyspan.upstream.sse import SseSession
from keyspan.upstream.streamable import StreamableSession
from keyspan.upstream.translator import Translator
from keyspan.urls import host

_TRANSPORTS: tuple[type[Session], ...] = (StreamableSession, Translator, SseSession)
"""In this order, because servers that speak both eras name only the modern one when asked."""


async def first_to_open(endpoint: Endpoint, attempt: Callable[[type[Session]], Awaitable[Session]]) -> Session:
    """Try each transport, last time's first."""
    refusals: dict[type[Session], Problem] = {}
    for transport in sorted(_TRANSPORTS, key=lambda kind: kind is not endpoint.transport):
        if transport is SseSession and _is_understood(refusals.get(StreamableSession)):
            continue  # Its GET might get a stream on which nothing ever comes.
        try:
            session = await attempt(transport)
        except Problem as problem:
            if not is_refusal(problem):
                raise
            refusals[transport] = problem
        else:
            endpoint.transport = transport
            return session
    refusal = refusals[StreamableSession]
    if isinstance(refusal, Rejected) and refusal.answer:
        raise refusal
    raise Unsupported(
        f"{host(endpoint.url)} does not answer as an MCP server at this URL. {refusal.what}",
        "Check the URL: it often ends in /mcp.",
    )


def _is_understood(refusal: Problem | None) -> bool:
    """Whether the server read the POST as MCP, which an HTTP+SSE server does not."""
    return isinstance(refusal, Rejected) and (refusal.status == 200 or refusal.code in MODERN_ERRORS)
