"""A hub inside the test's own process, where its clock and keychain can be replaced. It has one connection."""

import asyncio
import os

from keyspan.hub import accounts, errands
from keyspan.hub.hub import Hub
from keyspan.hub.status import connection_view
from keyspan.ipc.requests import CallTool, Connect
from keyspan.ipc.views import OpenLink
from keyspan.model import Options, Secrets
from tests.support.waiting import wait_until

_NAME = "inner"


class InnerHub:
    role = None

    def __init__(self, keyspan):
        self._keyspan = keyspan
        self._desktop = dict(os.environ)
        self._hub = None

    @property
    def hub(self):
        """Started when needed, as the real one is."""
        if not self._hub:
            self._hub = Hub(self._keyspan.home)
            self._hub.network.adopt(self._desktop)
        return self._hub

    @property
    def connection(self):
        return self.hub.connection(_NAME)

    @property
    def view(self):
        return connection_view(self.connection)

    async def connect(self, provider, name=_NAME, space=None, key=None):
        request = Connect(provider.url, Options(name=name), Secrets(api_key=key), space)
        await accounts.connect(self.hub, request, self)

    async def call(self, tool, arguments="{}"):
        return (await errands.call(self.connection, CallTool(_NAME, tool, arguments), self)).text

    async def stop(self):
        if hub := self._hub:
            self._hub = None
            await hub.close()

    def tell(self, event):
        if isinstance(event, OpenLink):
            self._keyspan.browser.open(event.url)


async def eventually(condition, what):
    await asyncio.to_thread(wait_until, condition, what)
