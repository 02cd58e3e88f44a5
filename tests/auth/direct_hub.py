"""A hub that a test calls directly, with no socket or timer, so that it can run on a simulated clock."""

import asyncio
import os

from keyspan.hub.control import connections, tools
from keyspan.hub.hub import Hub
from keyspan.hub.serve.session import Assistant
from keyspan.hub.status import connection_view
from keyspan.ipc.requests import CallTool, Connect
from keyspan.ipc.views import OpenLink
from keyspan.limits import Limits
from keyspan.model import Options, Secrets
from tests.support.waiting import wait_until

_NAME = "demo"


class DirectHub:
    role = None
    limits = Limits()

    def __init__(self, keyspan):
        self._keyspan = keyspan
        self._desktop = dict(os.environ)
        self._hub = None

    @property
    def hub(self):
        """Started when needed, as the real one is."""
        if not self._hub:
            self._hub = Hub(self._keyspan.home, self.limits)
            self._hub.network.use_environment(self._desktop)
        return self._hub

    @property
    def connection(self):
        return self.hub.registry.get(_NAME)

    @property
    def view(self):
        return connection_view(self.hub, self.connection)

    async def connect(self, provider, name=_NAME, space=None, key=None):
        request = Connect(provider.url, Options(name=name), Secrets(api_key=key), space)
        await connections.connect(self.hub, request, self)

    async def call(self, tool, arguments="{}"):
        return (
            await tools.call(self.hub, self.connection, CallTool(_NAME, tool, arguments), Assistant(front_end=self))
        ).text

    async def record(self):
        return await self.connection.authenticator.record_for(self.connection.config)

    async def revoke(self):
        await connections.revoke(self.hub, self.connection)

    async def stop(self):
        if hub := self._hub:
            self._hub = None
            await hub.close()

    def send(self, event):
        if isinstance(event, OpenLink):
            self._keyspan.browser.open(event.url)


async def eventually(condition, what):
    await asyncio.to_thread(wait_until, condition, what)
