"""Keeps a credential that a server quotes away from assistants and the log."""

import re
from functools import lru_cache

from keyspan.mcp import messages
from keyspan.mcp.messages import Message
from keyspan.net.auth import IDENTIFYING_LENGTH, RequestAuth

_SHORTEST_SECRET = 12
"""A shorter header value may be an ordinary word, which must pass unchanged."""
_REST_OF_A_TOKEN = rb"(?:[\w.~+/=%-]|\\+/)*"


def redacted(message: Message, *auths: RequestAuth) -> Message:
    """Replace each credential in a server's message with an ellipsis, wherever it stands and however it is escaped.

    Errors and logs often quote a request and cut it short, so there the start of any header's value counts. Other
    messages must keep ids and other services' tokens, so there only a whole credential does. Raises Malformed.
    """
    is_diagnostic = message.error is not None or message.tool_failed or message.method == "notifications/message"
    line = message.line
    for auth in dict.fromkeys(auths):
        for secret in auth.secrets if is_diagnostic else auth.credentials:
            if len(secret) >= _SHORTEST_SECRET:
                needle, pattern = _search(secret, is_diagnostic)
                if needle in line:  # Many times faster than the pattern, on a large result.
                    line = pattern.sub(b"0" if secret.isdigit() else "…".encode(), line)
    return message if line is message.line else messages.parse_one(line)


@lru_cache(256)
def _search(secret: str, may_be_cut: bool) -> tuple[bytes, re.Pattern[bytes]]:
    """Return a part that every spelling of a secret has, and the pattern of those spellings."""
    start = secret[:IDENTIFYING_LENGTH] if may_be_cut else secret
    pattern = _spellings(secret) + (b"|" + _spellings(start) + _REST_OF_A_TOKEN if may_be_cut else b"")
    return max(re.findall(rb"[A-Za-z0-9]*", start.encode()), key=len), re.compile(pattern)


def _spellings(text: str) -> bytes:
    """Return the pattern of a text whose punctuation may be escaped, for JSON at any depth or for a URL."""
    escaped = r"(?:\\*{0}|(?i:\\+u{1:04x}|%{1:02x}))"
    return "".join(each if each.isalnum() else escaped.format(re.escape(each), ord(each)) for each in text).encode()
