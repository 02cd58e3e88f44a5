"""The stateless era: each request is one POST, with parts of its body mirrored in headers."""

import base64
import re

from msgspec import Raw

from keyspan.background import preload
from keyspan.mcp import codec
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import CANCELLED, HEADER_MISMATCH, MODERN_VERSION
from keyspan.mcp.tools import Tool
from keyspan.upstream import replies
from keyspan.upstream.endpoint import POST_HEADERS, Endpoint
from keyspan.upstream.retry import Cause, Retry
from keyspan.upstream.sink import MessageSink

_SDK_HELPERS = "mcp.shared.inbound"
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_PLAIN = re.compile(r"(?!=\?base64\?.*\?=$)[!-~]([ -~]*[!-~])?")


async def exchange(endpoint: Endpoint, sink: MessageSink, request: Message, tool: Tool | None = None) -> Message:
    """Send a request once, and return its answer. Cancelling closes the response, which tells the server."""
    headers = _headers(request)
    if tool and tool.marks_headers:
        headers |= await _argument_headers(tool, request)
    try:
        return await replies.read_answer(await endpoint.send("POST", headers, request.line), request, sink)
    except replies.HttpError as error:
        if tool and error.code == HEADER_MISMATCH:
            raise Retry(Cause.HEADERS, error, did_not_run=True) from None
        raise


async def notify(endpoint: Endpoint, notification: Message) -> None:
    """Send a notification once. A cancellation or an answer has no meaning in this era."""
    if notification.method not in (None, CANCELLED):
        (await endpoint.send("POST", _headers(notification), notification.line)).close()


def is_offered(fields: dict[str, Raw], member: str = "supportedVersions") -> bool:
    """Whether a server's list of protocol versions has the modern one."""
    return MODERN_VERSION in map(codec.text, codec.items(fields.get(member)))


async def has_valid_marks(tool: Tool) -> bool:
    """Whether a tool's `x-mcp-header` annotations are as the specification requires."""
    if not tool.marks_headers:
        return True
    await preload(_SDK_HELPERS)
    from mcp.shared.inbound import find_invalid_x_mcp_header

    return find_invalid_x_mcp_header(tool.field("inputSchema")) is None


def _headers(message: Message) -> dict[str, str]:
    method = message.method or ""
    headers = {
        **POST_HEADERS,
        "MCP-Protocol-Version": _header_value(message.modern_version or MODERN_VERSION),
        "Mcp-Method": _header_value(method),
    }
    named_by = "taskId" if method.startswith("tasks/") else _NAMED_BY.get(method)
    if named_by and (name := codec.text(message.params.get(named_by))):
        headers["Mcp-Name"] = _header_value(name)
    return headers


def _header_value(text: str) -> str:
    """Encode a header's value. Importing the SDK's function would cost a first call most of a second."""
    return text if _PLAIN.fullmatch(text) else f"=?base64?{base64.b64encode(text.encode()).decode()}?="


async def _argument_headers(tool: Tool, request: Message) -> dict[str, str]:
    if not await has_valid_marks(tool):
        return {}
    from mcp.shared.inbound import mcp_param_headers, x_mcp_header_map

    arguments = codec.decode_numbers(request.params.get("arguments"))
    return mcp_param_headers(x_mcp_header_map(tool.field("inputSchema")), arguments or {})
