"""Makes others' text safe to show."""

import difflib
import re
from collections.abc import Iterable

# Controls can drive a terminal; bidirectional overrides can make one name read as another.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Spell out control characters, keeping line breaks and tabs."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    """Return `visible` text on one line of at most `limit` characters."""
    line = visible(" ".join(text[: limit * 8].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def suggestion(typed: str, known: Iterable[str]) -> str:
    """Return " Did you mean …?" if one of `known` is close to what was typed."""
    close = difflib.get_close_matches(typed[:200], list(known), n=1)
    return f" Did you mean '{one_line(close[0])}'?" if close else ""
