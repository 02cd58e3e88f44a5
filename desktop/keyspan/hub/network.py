"""Works out the route from the settings and the desktop's environment, and stores proxies' passwords."""

import os
from contextlib import suppress
from pathlib import Path

from keyspan import background
from keyspan.auth.record import Stored
from keyspan.auth.secrets.store import SecretStore
from keyspan.config.file import Settings
from keyspan.errors import Problem
from keyspan.hub.desktop import Desktop
from keyspan.ipc.listener import FrameProtocol
from keyspan.ipc.stream import CA_VARIABLES, DESKTOP_VARIABLES, NETWORK_VARIABLES
from keyspan.net.route import Route, split_password, with_password

_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY")


class _Password(Stored, frozen=True, kw_only=True):
    password: str


class Network:
    """The proxy and the certificate authorities in force."""

    def __init__(self, home: Path, secrets: SecretStore) -> None:
        self.desktop = Desktop(home / "desktop.json")
        self._home = home
        self._secrets = secrets
        self._settings = Settings()
        self._passwords: dict[str, str] = {}
        self._clients: dict[FrameProtocol, dict[str, str]] = {}  # Each bridge's and tray app's own network variables.
        self._route = Route()
        self._is_current = False

    @property
    def proxy(self) -> str | None:
        """The proxy in force, without its password."""
        if chosen := self._settings.proxy:
            return None if chosen.lower() == "none" else split_password(chosen)[0]
        return next(filter(None, map(self.desktop.variables.get, _PROXIES)), None)

    async def route(self) -> Route:
        """Return the route. It is the same object until something changes, since connections are pooled by it."""
        while not self._is_current:
            proxy = self.proxy
            password = await self._password(proxy) if proxy else None
            settings, variables = self._settings, self.desktop.variables
            route = Route(
                proxy=proxy and with_password(proxy, password),
                no_proxy=(settings.no_proxy or variables.get("NO_PROXY", "")) if proxy else "",
                ca_file=str(self.path(settings.ca_file)) if settings.ca_file else None,
                environment_ca_files=tuple(variables[name] for name in CA_VARIABLES if name in variables),
            )
            self._route = self._route if route == self._route else route
            self._is_current = proxy == self.proxy  # It may have changed while the keychain was asked.
        return self._route

    def path(self, setting: str) -> Path:
        """Return the file that a setting names, which may be relative to the home."""
        return self._home / os.path.expanduser(setting)

    def use(self, settings: Settings) -> None:
        """Apply the settings."""
        self._settings, self._is_current = settings, False

    def use_environment(self, hello: dict[str, str], client: FrameProtocol | None = None) -> None:
        """Apply the environment variables that a client sent in its hello.

        A bridge or the tray app may have been stripped of some, so it only adds. A command has all of the user's, so
        its network variables replace the earlier ones, except for those of clients that are still connected.
        """
        variables = {name: hello[name] for name in DESKTOP_VARIABLES if name in hello}
        for name in _PROXIES:
            with suppress(Problem):  # No proxy, or one that does not speak HTTP.
                variables[name], password = split_password(variables.pop(name, ""))
                if password and self._passwords.get(variables[name]) != password:
                    self._passwords[variables[name]] = password
                    background.start(self.store_password(variables[name], password))
        self._clients = {each: own for each, own in self._clients.items() if each.is_open}
        if "command" in hello:
            in_use = {name: value for own in self._clients.values() for name, value in own.items()}
            self.desktop.remember(in_use | variables, over_ssh="ssh" in hello, unset=NETWORK_VARIABLES)
        else:
            self.desktop.remember(variables, over_ssh="ssh" in hello)
            in_force = self.desktop.variables.items()
            if client:
                self._clients[client] = dict(
                    item for item in variables.items() & in_force if item[0] in NETWORK_VARIABLES
                )
        self._is_current = False

    def has_password(self, proxy: str) -> bool:
        """Whether a proxy's password is stored."""
        return self._secrets.holds(_slot(proxy))

    async def store_password(self, proxy: str, password: str | None) -> None:
        """Store a proxy's password, or delete it if it is None."""
        if password is None:
            await self._secrets.delete(_slot(proxy))
            self._passwords.pop(proxy, None)
        else:
            await self._secrets.check()
            if await self._secrets.read(_slot(proxy), _Password) != (record := _Password(password=password)):
                await self._secrets.write(_slot(proxy), record)
            self._passwords[proxy] = password
        self._is_current = False

    async def _password(self, proxy: str) -> str | None:
        if self._settings.proxy and (written := split_password(self._settings.proxy)[1]):
            return written
        if proxy not in self._passwords and (stored := await self._secrets.read(_slot(proxy), _Password)):
            self._passwords[proxy] = stored.password
        return self._passwords.get(proxy)


def _slot(proxy: str) -> str:
    """Return a password's slot. It is named by address, so that a password goes only to its own proxy."""
    return f"proxy/{proxy}"
