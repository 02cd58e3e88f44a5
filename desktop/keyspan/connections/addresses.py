"""Checks servers' addresses and connections' names."""

import functools
import ipaddress
import re
from urllib.parse import urlsplit

from keyspan.channel.browser import is_loopback, is_secure
from keyspan.channel.url_key import KEY_SLOT
from keyspan.errors import Problem
from keyspan.text import one_line

_NAME = re.compile(r"\w[\w.-]{0,63}")
_DEFAULT_PORTS = {"http": 80, "https": 443}


def check_url(url: str) -> str:
    """Return a server's URL as typed, less the blanks around it and any fragment."""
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
    try:
        return origin(first) == origin(second)
    except ValueError:
        return False


def host(url: str) -> str:
    """Return the part of a URL that is safe to show: its path or query may hold a key."""
    return one_line(urlsplit(url).netloc.rpartition("@")[2])


def same_server(first: str, second: str) -> bool:
    one, other = urlsplit(first), urlsplit(second)
    return same_origin(first, second) and (one.path.rstrip("/"), one.query) == (other.path.rstrip("/"), other.query)


def name_for(url: str) -> str:
    """Short, because some assistants limit a server's and a tool's names together."""
    hostname = urlsplit(url).hostname or ""
    if is_loopback(hostname):
        return "local"
    try:
        ipaddress.ip_address(hostname)
    except ValueError:
        labels = [label for label in hostname.split(".")[:-1] if label not in ("mcp", "www", "api")]
        return re.sub(r"[^\w-]", "", labels[0] if labels else hostname).strip("-")[:24] or "server"
    return "server"
