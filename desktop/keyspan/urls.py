"""Checks, compares and shows URLs.

Some servers take their API key in the URL. Keyspan saves and shows such a URL with KEY_SLOT in the key's place.
"""

import functools
import ipaddress
import re
from urllib.parse import quote, unquote, urlsplit

from keyspan.errors import Problem
from keyspan.text import one_line

KEY_SLOT = "{key}"

_NAME = re.compile(r"\w[\w.-]{0,63}")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_CERTAIN_KEY = r"(?:api[_-]?key|token|secret|passw(?:or)?d)="
_LIKELY_KEY = r"(?:key|auth(?:orization)?|sig(?:nature)?)=(?=[^&#]{12})(?=[^&#]*\d)"
"""With a shorter value, or one with no digit, these are more likely settings: `project_key=ENG`, `auth=oauth`."""
_KEY = re.compile(rf"[?&][\w.-]{{0,64}}(?:{_CERTAIN_KEY}|{_LIKELY_KEY})([^&#\s]+)", re.IGNORECASE)


def is_loopback(host: str) -> bool:
    """Whether `host` is this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_secure(url: str) -> bool:
    """Whether `url` is HTTPS, or HTTP to this machine."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return bool(parts.hostname) and (
        parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname or ""))
    )


def check_url(url: str) -> str:
    """Check a server's URL, and return it without the blanks around it or any fragment."""
    url = url.strip().partition("#")[0]
    try:
        parts = urlsplit(url)
        valid = parts.scheme in _DEFAULT_PORTS and parts.port != 0 and (parts.hostname or "").encode("idna")
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or re.search(r"[ \\]", url) or KEY_SLOT in parts.netloc:
        raise Problem(f"'{shown(url)}' is not a server's URL.", "It should look like https://example.com/mcp.")
    if "@" in parts.netloc:
        raise Problem("A URL cannot hold a user name or password.", "Leave them out, and use --api-key or --header.")
    if not is_secure(url):
        raise Problem(f"Plain HTTP to {parts.hostname} would show your sign-in to the network.", "Use https://.")
    return url


def shown(typed: str) -> str:
    """Return a mistyped URL without the parts that may be secret."""
    return one_line(re.sub(r"[^/]*@", "…@", typed[:2000].partition("?")[0]))


def with_scheme(typed: str) -> str:
    """Return what a URL that was typed without its scheme most likely is."""
    try:
        is_local = is_loopback(urlsplit(f"//{typed}").hostname or "")
    except ValueError:
        is_local = False
    return f"{'http' if is_local else 'https'}://{typed}"


def check_redirect_uri(uri: str) -> None:
    """Refuse a redirect URI that Keyspan cannot listen at."""
    try:
        parts = urlsplit(uri)
        valid = parts.scheme == "http" and is_loopback(parts.hostname or "") and parts.port and "{" not in uri
    except ValueError:
        valid = False
    if not valid:
        raise Problem(
            f"Keyspan cannot listen at '{one_line(uri)}'.", "A redirect URI looks like http://127.0.0.1:PORT/callback."
        )


def check_name(name: str) -> str:
    """Check a connection's name, and return it."""
    if not _NAME.fullmatch(name):
        raise Problem(
            f"'{one_line(name)}' cannot be a connection's name.",
            "Use up to 64 letters, digits, dots, hyphens and underscores, starting with a letter or digit.",
        )
    return name


@functools.lru_cache(1024)  # Every call asks.
def origin(url: str) -> str:
    """Return what a credential is bound to: scheme, host and port."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.hostname}:{parts.port or _DEFAULT_PORTS.get(parts.scheme)}"


def same_origin(first: str, second: str) -> bool:
    """Whether two URLs have the same scheme, host and port."""
    try:
        return origin(first) == origin(second)
    except ValueError:
        return False


def host(url: str) -> str:
    """Return the part of a URL that is safe to show: its path or query may hold a key."""
    return one_line(urlsplit(url).netloc.rpartition("@")[2])


def same_server(first: str, second: str) -> bool:
    """Whether two URLs name one MCP server: the same origin, query and path, apart from a trailing slash."""
    if not same_origin(first, second):  # Also if one is malformed.
        return False
    one, other = urlsplit(first), urlsplit(second)
    return (one.path.rstrip("/"), one.query) == (other.path.rstrip("/"), other.query)


def name_for(url: str) -> str:
    """Suggest a connection's name. It is short, since some assistants limit a server's and a tool's names together."""
    hostname = urlsplit(url).hostname or ""
    if is_loopback(hostname):
        return "local"
    try:
        ipaddress.ip_address(hostname)
    except ValueError:
        labels = [label for label in hostname.split(".")[:-1] if label not in ("mcp", "www", "api")]
        return re.sub(r"[^\w-]", "", labels[0] if labels else hostname).strip("-")[:24] or "server"
    return "server"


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
    """Return the URL with the key in its slot."""
    return url.replace(KEY_SLOT, quote(key, safe=""))


def without_key(url: str, key: str) -> str:
    """Return the URL with a slot in place of the key, for an address that the server sends back."""
    return re.sub(r"(?<=[=/])[^/?&#=]+", lambda part: KEY_SLOT if unquote(part[0]) == key else part[0], url)
