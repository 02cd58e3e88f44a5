"""Answers requests that a stopped hub never will. A bridge may first import this after an upgrade: keep its name."""

import json

HUB_STOPPED = -31001


def error_for(line: bytes, reason: str) -> bytes:
    """Return the JSON-RPC error line for the requests in `line`, or nothing if it holds none."""
    try:
        sent = json.loads(line, parse_int=_Number, parse_float=_Number)
    except (ValueError, RecursionError):
        return b""
    error = json.dumps({"code": HUB_STOPPED, "message": reason})
    ids = [
        message["id"] if isinstance(message["id"], _Number) else json.dumps(message["id"])
        for message in (sent if isinstance(sent, list) else [sent])
        if isinstance(message, dict) and "method" in message and "id" in message
    ]
    answers = ",".join(f'{{"jsonrpc":"2.0","id":{text},"error":{error}}}' for text in ids)
    if not answers:
        return b""
    return (f"[{answers}]\n" if isinstance(sent, list) else f"{answers}\n").encode()


class _Number(str):
    """A number as it was written, so that an id of any size comes back the same."""
