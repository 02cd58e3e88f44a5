"""What a provider does on a bad day, for `provider.fail`."""

import asyncio
import threading

from starlette.responses import HTMLResponse, JSONResponse

RESOURCE_METADATA = "/.well-known/oauth-protected-resource/mcp"
MAINTENANCE = HTMLResponse("<h1>Back soon</h1>", 503)


async def hang_up(scope, receive, send):
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"100")]})


def lose_request(_):
    """The provider does nothing, and the client cannot tell."""
    return hang_up


def lose_reply(provider):
    """The provider spends the refresh token, and the client never hears of the new one."""

    def spend(request):
        provider.store.by_refresh_token[request.form["refresh_token"]].spent = True
        return hang_up

    return spend


def after_acting(provider, reply=None, delay=0):
    """The provider handles the request. Then its answer is delayed, or a gateway sends `reply` in its place."""

    async def app(scope, receive, send):
        held = []
        await provider.unwatched(scope, receive, lambda message: asyncio.sleep(0, held.append(message)))
        await asyncio.sleep(delay)
        if reply:
            return await reply(scope, receive, send)
        for message in held:
            await send(message)
        return None

    return lambda _: app


class Hold:
    """Keeps requests waiting until `release`, and then lets the provider answer them."""

    def __init__(self):
        self.arrived = threading.Event()
        self._released = threading.Event()

    async def wait(self, _):
        self.arrived.set()
        while not self._released.is_set():
            await asyncio.sleep(0.01)

    def release(self):
        self._released.set()


def change_metadata(provider, **fields):
    provider.fail("/.well-known/oauth-authorization-server", JSONResponse(provider.auth_server.metadata() | fields))
