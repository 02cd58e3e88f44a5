"""A server on the official Python SDK, which can be held to one era."""

from typing import Annotated

from mcp import types
from mcp.server.mcpserver import Context, Elicit, ListRoots, MCPServer, Resolve, Sample
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field
from starlette.datastructures import Headers
from starlette.responses import JSONResponse

from tests.support.assistant import MODERN


class Reply(BaseModel):
    text: str


def app(era):
    """`era` is legacy, modern or both. The SDK always speaks both, so the other era's requests are turned away."""
    served = _server().streamable_http_app()

    async def of_one_era(scope, receive, send):
        is_modern = scope["type"] == "http" and Headers(scope=scope).get("MCP-Protocol-Version") == MODERN
        if scope["type"] != "http" or era in ("both", "modern" if is_modern else "legacy"):
            return await served(scope, receive, send)
        error = {"code": -32600} if is_modern else {"code": -32022, "data": {"supported": [MODERN]}}
        refusal = {"jsonrpc": "2.0", "id": None, "error": error | {"message": "Unsupported protocol version"}}
        return await JSONResponse(refusal, 400)(scope, receive, send)

    return of_one_era


def _ask_the_user():
    return Elicit("Say something", Reply)


def _ask_the_model(user: Annotated[Reply, Resolve(_ask_the_user)]):
    return Sample([types.SamplingMessage(role="user", content=types.TextContent(text=user.text))], max_tokens=5)


def _ask_for_roots():
    return ListRoots()


def _server():
    server = MCPServer("sdk", instructions="Be kind", log_level=None)

    @server.tool()
    def add(a: Annotated[int, Field(json_schema_extra={"x-mcp-header": "First"})], b: int) -> int:
        return a + b

    @server.tool()
    def fail() -> str:
        raise ToolError("As asked")

    @server.tool()
    def consult(
        user: Annotated[Reply, Resolve(_ask_the_user)],
        model: Annotated[types.CreateMessageResult, Resolve(_ask_the_model)],
        roots: Annotated[types.ListRootsResult, Resolve(_ask_for_roots)],
    ) -> str:
        return f"{user.text} {model.content.text} {roots.roots[0].uri}"

    @server.tool()
    async def count(context: Context) -> str:
        for step in (1, 2):
            await context.report_progress(step, 2)
        return "counted"

    @server.tool()
    async def touch(context: Context) -> str:
        await context.log("warning", "Touching")
        await context.notify_resource_updated("note://pinned")
        await context.notify_tools_changed()
        return "touched"

    @server.resource("note://pinned")
    def pinned() -> bytes:
        return b"\x00\xff"

    @server.resource("note://number/{number}")
    def numbered(number: int) -> str:
        return str(number)

    @server.prompt()
    def greet(name: str) -> str:
        return f"Hello, {name}"

    @server.completion()
    async def complete(reference, argument, context):
        return types.Completion(values=[argument.value + "orld"])

    return server
