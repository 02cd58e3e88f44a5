"""call_integration_tool: unwraps the call, and sends it the way that every call goes."""

import asyncio

from msgspec import Raw

from keyspan import background
from keyspan.errors import Problem, Refused
from keyspan.guard.calls import Call, tool_request
from keyspan.hub.attachment import Attachment
from keyspan.hub.failures import failure
from keyspan.hub.integrations import offer
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import COMPLETE, MODERN_VERSION
from keyspan.text import one_line

_DISCOVERY_SECONDS = 5


async def call(attachment: Attachment, origin: Message, given: dict[str, Raw]) -> Message:
    try:
        # Under the assistant's own id, so that a large answer need not be written out again.
        request = await _in_the_servers_era(attachment, origin, _unwrapped(given, origin.id))
        answer = await _send(attachment, origin, request)
    except Problem as problem:
        return failure(origin, problem, attachment.connection.profile.name)
    if origin.modern_version and not request.modern_version and answer.error is None:
        return answer.replace(result={**COMPLETE, **answer.result()})
    return answer


def _unwrapped(given: dict[str, Raw], message_id: bytes) -> Message:
    if strays := [name for name in given if name not in offer.CALL_PARAMETERS]:  # Dropping one would change the call.
        raise Refused(f"{offer.CALL} has no parameter '{one_line(strays[0])}'.", "Put the tool's own in `arguments`.")
    arguments = bytes(given.get("arguments", b"null"))
    if arguments.startswith(b'"'):  # Models often write an object as a string.
        arguments = codec.text(arguments).encode()
    return tool_request(codec.text(given.get("tool")), arguments, message_id)


async def _in_the_servers_era(attachment: Attachment, origin: Message, request: Message) -> Message:
    """A modern server gets all that a modern assistant sent, so that it can ask that assistant for input."""
    if origin.modern_version and await _is_modern(attachment, origin):
        return origin.with_params(**request.params)
    if "progressToken" in origin.meta:
        return request.with_params(_meta={"progressToken": origin.meta["progressToken"]})
    return request


async def _is_modern(attachment: Attachment, like: Message) -> bool:
    """If in doubt, no: a legacy call reaches every server, and meets whatever stood in the way here."""
    try:
        saved = await asyncio.wait_for(attachment.lists.current("server/discover", like), _DISCOVERY_SECONDS)
    except (Problem, TimeoutError):
        return False
    return MODERN_VERSION in map(codec.text, codec.items(saved.content.members.get("supportedVersions")))


async def _send(attachment: Attachment, origin: Message, request: Message) -> Message:
    try:
        return await attachment.call(Call(attachment.caller, request, origin))
    except asyncio.CancelledError:
        if not request.modern_version:
            background.start(attachment.link.send(messages.cancellation(request)))
        raise
