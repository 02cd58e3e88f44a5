"""Asks a server for one of its lists."""

from msgspec import Raw

from keyspan.errors import Problem
from keyspan.ipc.frames import MAX_MESSAGE
from keyspan.mcp import codec
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import LISTS, METHOD_NOT_FOUND, MODERN_ERRORS, feature_of
from keyspan.mcp.tools import HEADER_MARK, MAX_TOOLS, Tool
from keyspan.upstream import stateless as modern
from keyspan.upstream.client import Link
from keyspan.upstream.replies import Rejected, is_refusal
from keyspan.upstream.session import accepted

LEGACY_ONLY = b"{}"
"""Saved in place of a `server/discover` result, so that the verdict is remembered like any other."""


def empty(method: str) -> bytes:
    return codec.encode({LISTS[method]: []})


async def fetch(link: Link, method: str, like: Message | None = None) -> bytes:
    """Return the result. Tools come as one page, since every call is checked against them all."""
    if method == "initialize":
        return codec.encode((await link.welcome()).result())
    if method == "tools/list":
        return codec.encode(await _all_tools(link, like))
    try:
        return codec.encode(accepted(await link.request(link.own_request(method, {}, like))).result())
    except Problem as problem:
        if method == "server/discover" and is_refusal(problem) and getattr(problem, "code", None) not in MODERN_ERRORS:
            return LEGACY_ONLY
        raise


async def fetch_tools(link: Link) -> bytes:
    """A server may have only prompts or resources."""
    try:
        return await fetch(link, "tools/list")
    except Rejected as rejected:
        if not await lacks(link, "tools/list", rejected):
            raise
    return empty("tools/list")


async def lacks(link: Link, method: str, rejected: Rejected) -> bool:
    """Whether a legacy server refused a list because it has no such feature."""
    if not link.is_open or rejected.is_outage:
        return False
    offered = codec.members((await link.welcome()).result().get("capabilities"))
    return rejected.code == METHOD_NOT_FOUND or feature_of(method) not in offered


async def _all_tools(link: Link, like: Message | None) -> dict[str, object]:
    tools: list[Raw] = []
    cursors: set[bytes] = set()
    params: dict[str, object] = {}
    size = 0
    while True:
        answer = accepted(await link.request(link.own_request("tools/list", params, like)))
        page = answer.result()
        listed = codec.items(page.get("tools"))
        if "resultType" in page and HEADER_MARK in answer.line:
            listed = [tool for tool in listed if await modern.has_valid_marks(Tool(tool))]
        tools += listed
        size += len(answer.line)
        if len(tools) > MAX_TOOLS or len(cursors) > MAX_TOOLS or size > MAX_MESSAGE:
            raise Problem(
                f"The server lists more than Keyspan's limit of {MAX_TOOLS:,} tools or {MAX_MESSAGE >> 20} MiB.",
                "Connect to a URL that offers fewer.",
            )
        cursor = bytes(page.pop("nextCursor", b"null"))
        if cursor == b"null" or cursor in cursors or (cursor == b'""' and not listed):
            return {**page, "tools": list({bytes(tool): tool for tool in tools}.values())}
        cursors.add(cursor)
        params = {"cursor": Raw(cursor)}
