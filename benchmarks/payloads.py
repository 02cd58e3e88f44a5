"""What the server lists and returns."""

import base64
import functools
import json
import random
from typing import Any

MODERN = "2026-07-28"
_SENTENCE = "the quick record of every team’s project, with its owner and status — naïve café plans for 東京"
_WORDS = _SENTENCE.split()


def tools(count: int) -> list[dict[str, Any]]:
    """About 700 bytes each, as real ones are."""
    choose = random.Random(0).choices

    def prose(words: int) -> str:
        return " ".join(choose(_WORDS, k=words))

    def schema() -> dict[str, Any]:
        kinds = {"kind": "string", "size": "integer", "filter": "string", "limit": "integer"}
        return {"type": "object", "properties": {n: {"type": t, "description": prose(10)} for n, t in kinds.items()}}

    return [
        {"name": f"tool_{n}", "description": prose(30), "inputSchema": schema(), "annotations": {"readOnlyHint": True}}
        for n in range(count)
    ]


@functools.cache
def text(kind: str = "file", size: int = 32) -> str:
    """A `file` is base64. `rows` are JSON in a string, full of escapes, brackets and other scripts: the hard case."""
    generator = random.Random(size)
    if kind == "file":
        return base64.b64encode(generator.randbytes(size * 3 // 4)).decode()
    rows, written = [], 0
    while written < size:
        row = {
            "id": len(rows),
            "title": " ".join(generator.choices(_WORDS, k=12)),
            "tags": generator.choices(_WORDS, k=3),
        }
        rows.append(json.dumps(row, ensure_ascii=False))
        written += len(json.dumps(rows[-1], ensure_ascii=False).encode())
    return "[" + ",\n".join(rows) + "]"
