"""Some servers take their key in the URL. Keyspan saves and shows such a URL with a slot in the key's place."""

import re
from urllib.parse import quote, unquote

from keyspan.errors import Problem

KEY_SLOT = "{key}"

_SURELY = r"(?:api[_-]?key|token|secret|passw(?:or)?d)="
_PERHAPS = r"(?:key|auth(?:orization)?|sig(?:nature)?)=(?=[^&#]{12})(?=[^&#]*\d)"
"""With a shorter value, or one with no digit, these are more likely settings: `project_key=ENG`, `auth=oauth`."""
_KEY = re.compile(rf"[?&][\w.-]{{0,64}}(?:{_SURELY}|{_PERHAPS})([^&#\s]+)", re.IGNORECASE)


def split_key(url: str) -> tuple[str, str | None]:
    """Return the URL with a slot in place of any key in its query, and that key."""
    found = [match for match in _KEY.finditer(url) if match[1] != KEY_SLOT]
    if not found:
        return url, None
    if len(found) > 1 or KEY_SLOT in url:
        raise Problem("That URL holds more than one key.", "Leave one in it, and give the others with --header.")
    start, end = found[0].span(1)
    return url[:start] + KEY_SLOT + url[end:], unquote(url[start:end])


def with_key(url: str, key: str) -> str:
    return url.replace(KEY_SLOT, quote(key, safe=""))


def without_key(url: str, key: str) -> str:
    """For an address that the server sends back."""
    return re.sub(r"(?<=[=/])[^/?&#=]+", lambda part: KEY_SLOT if unquote(part[0]) == key else part[0], url)
