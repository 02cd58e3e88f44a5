"""Reads and builds tool results."""

import msgspec

from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import COMPLETE


def data(answer: Message) -> object:
    """Return the structured result, or else the JSON in its first text."""
    result = answer.result()
    if (structured := codec.decode(result.get("structuredContent"))) is not None:
        return structured
    return codec.decode(next(iter(_texts(answer)), "").encode())


def at(value: object, path: str) -> object:
    """Follow a dotted path; an empty one is the value itself."""
    for step in filter(None, path.split(".")):
        value = value.get(step) if isinstance(value, dict) else None
    return value


def text_at(value: object, path: str | list[str] | None) -> str:
    """Return the string or integer at a dotted path, or at the first of several that has one; empty if none does."""
    if isinstance(path, list):
        return next(filter(None, (text_at(value, each) for each in path)), "")
    found = at(value, path) if path is not None else None
    return str(found) if isinstance(found, str | int) and not isinstance(found, bool) else ""


def items_at(answer: Message, path: str) -> list[object] | None:
    """Return the list at a dotted path. A server may wrap it in its structured result, and not in its text."""
    structured = data(answer)
    sources = [structured, at(structured, "result"), *(codec.decode(text.encode()) for text in _texts(answer)[:1])]
    return next((found for source in sources if isinstance(found := at(source, path), list)), None)


def for_people(answer: Message) -> str:
    """Return a result or an error as readable text."""
    if answer.error is not None:
        return f"{codec.text(answer.error.get('message'))} ({answer.error_code})"
    failure = at(data(answer), "error")
    if (message := text_at(failure, "message")) and (code := text_at(failure, "code")):
        return f"{message} ({code})"
    result = answer.result()
    parts = [_part(codec.decode(block)) for block in codec.items(result.get("content"))]
    return "\n".join(parts) or msgspec.json.format(bytes(result.get("structuredContent", b'""'))).decode().strip('"')


def with_note(answer: Message, note: str) -> Message:
    """Return a failure with Keyspan's advice added, and all that the server said kept."""
    if answer.error is not None:
        return answer.replace(error=answer.error | {"message": f"{codec.text(answer.error.get('message'))} {note}"})
    result = answer.result()
    return answer.replace(result=result | {"content": [*codec.items(result.get("content")), text_block(note)]})


def tool_result(request: Message, text: str, **more: object) -> Message:
    """Build a result of Keyspan's own, in the request's era."""
    era = COMPLETE if request.modern_version else {}
    return messages.result(request, {"content": [text_block(text)], **more, **era})


def text_block(text: str) -> dict[str, str]:
    """Return a content block that holds text."""
    return {"type": "text", "text": text}


def _texts(answer: Message) -> list[str]:
    blocks = map(codec.members, codec.items(answer.result().get("content")))
    return [codec.text(block["text"]) for block in blocks if "text" in block]


def _part(block: object) -> str:
    if text := text_at(block, "text") or text_at(block, "resource.text"):
        return text
    detail = text_at(block, "uri") or text_at(block, "resource.uri") or text_at(block, "mimeType")
    return f"[{text_at(block, 'type')}: {detail}]" if detail else ""
