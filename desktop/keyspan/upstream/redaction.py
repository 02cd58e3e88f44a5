"""Keeps a credential that a server quotes in an error away from the assistant and the log."""

from typing import Any

from keyspan.mcp import codec
from keyspan.mcp.messages import Message
from keyspan.net.auth import RequestAuth, redact

_SHORTEST_SECRET = 12
"""A shorter header value may be an ordinary word, which must pass unchanged."""
_LARGEST_ERROR = 1024 * 1024
"""It is decoded whole, which can take thirty times its size."""


def redacted(answer: Message, proof: RequestAuth) -> Message:
    """Return the same answer, unless it is an error, or a tool's failure, that holds what `proof` sent."""
    if (answer.error is None and not answer.tool_failed) or len(answer.line) > _LARGEST_ERROR:
        return answer
    if not (secrets := [secret for secret in proof.secrets if len(secret) >= _SHORTEST_SECRET]):
        return answer
    member = "result" if answer.error is None else "error"
    quoting = codec.decode(codec.members(answer.line)[member])
    clean = _without(quoting, secrets)
    return answer if clean == quoting else answer.replace(**{member: clean})


def _without(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {name: _without(member, secrets) for name, member in value.items()}
    if isinstance(value, list):
        return [_without(item, secrets) for item in value]
    return redact(value, secrets) if isinstance(value, str) else value
