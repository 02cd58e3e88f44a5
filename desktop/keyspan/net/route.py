"""How requests leave this machine: through which proxy, and trusting which certificates."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from keyspan.errors import Problem
from keyspan.urls import is_loopback


@dataclass(frozen=True, kw_only=True)
class Route:
    """The proxy and the extra certificate authorities in force."""

    proxy: str | None = field(default=None, repr=False)
    """With its password."""
    no_proxy: str = ""
    ca_file: str | None = None
    environment_ca_files: tuple[str, ...] = ()

    def proxy_for(self, url: str) -> str | None:
        """Return the proxy to reach a URL through, if any."""
        if not self.proxy:
            return None
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]  # Slow to import.

        target = urlsplit(url)
        # Another machine's loopback is not ours, and plain HTTP to it would show the token to the network.
        if is_loopback(target.hostname or "") and not is_loopback(urlsplit(self.proxy).hostname or ""):
            return None
        return None if proxy_bypass_environment(target.netloc, {"no": self.no_proxy}) else self.proxy


Routing = Callable[[], Awaitable[Route]]
"""Returns the current route. It is asynchronous because the proxy's password is in the keychain."""


def split_password(proxy: str) -> tuple[str, str | None]:
    """Return a proxy's address without its password, and the password."""
    try:
        parts = urlsplit(proxy.strip() if "://" in proxy else f"http://{proxy.strip()}")
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in parts.netloc
    except ValueError:
        valid = False
    if not valid or proxy.count("@") != parts.netloc.count("@"):  # A password's / or # would end the host early.
        raise Problem("That is not an HTTP proxy's address.", "It should look like http://user@host:3128.")
    user = f"{parts.username}@" if parts.username else ""
    return f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}", parts.password and unquote(parts.password)


def with_password(proxy: str, password: str | None) -> str:
    """Return a proxy's address with its password."""
    before, at, after = proxy.rpartition("@")
    if not (at and password):
        return proxy
    # aiohttp sends a URL's password as Latin-1, so spell out the UTF-8 bytes, which is what proxies expect.
    return f"{before}:{quote(password.encode().decode('latin-1'), safe='')}@{after}"
