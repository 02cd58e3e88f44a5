"""The stateless era: each request is one POST, with parts of its body mirrored in headers."""

import base64
import re

from keyspan.background import preload
from keyspan.mcp import codec
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import CANCELLED, MODERN_VERSION
from keyspan.mcp.tools import Tool
from keyspan.upstream import replies
from keyspan.upstream.endpoint import POST_HEADERS, Endpoint
from keyspan.upstream.sink import MessageSink

_SDK_HELPERS = "mcp.shared.inbound"
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_PLAIN = re.compile(r"(?!=\?base64\?.*\?=$)[!-~]([ -~]*[!-~])?")


async def exchange(endpoint: Endpoint, outlet: MessageSink, request: Message, tool: Tool | None = None) -> Message:
    """Cancelling this closes the response, which is how a modern server learns of it."""
    headers = _headers(request)
    if tool and tool.marks_headers:
        headers |= await _argument_headers(tool, request)
    return await replies.read_answer(await endpoint.send("POST", headers, request.line), request, outlet)


async def notify(endpoint: Endpoint, notification: Message) -> None:
    if notification.method not in (None, CANCELLED):
        (await endpoint.send("POST", _headers(notification), notification.line)).close()


async def has_valid_marks(tool: Tool) -> bool:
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
    """Not the SDK's, whose import would cost every modern assistant's first call most of a second."""
    return text if _PLAIN.fullmatch(text) else f"=?base64?{base64.b64encode(text.encode()).decode()}?="


async def _argument_headers(tool: Tool, request: Message) -> dict[str, str]:
    if not await has_valid_marks(tool):
        return {}
    from mcp.shared.inbound import mcp_param_headers, x_mcp_header_map

    arguments = codec.decode_numbers(request.params.get("arguments"))
    return mcp_param_headers(x_mcp_header_map(tool.field("inputSchema")), arguments or {})
