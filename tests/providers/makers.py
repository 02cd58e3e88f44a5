"""The makers' own MCP servers, from npm, on loopback. The web services behind them are faked."""

import json
import os
import re
from contextlib import ExitStack, contextmanager
from subprocess import PIPE, STDOUT
from threading import Thread

from starlette.responses import HTMLResponse, JSONResponse

from keyspan.demo.loopback import LoopbackServer, listen
from tests.support.programs import NODE_FOLDER, needs, running

_PACKAGES = NODE_FOLDER / "node_modules"


class Backend(ExitStack):
    """Answers each path with its page or JSON in `replies`, and any other with an empty list."""

    def __init__(self, replies):
        super().__init__()
        self._replies = replies
        self.requests = []
        """The method and path of each."""
        listener = listen()
        self.host = f"127.0.0.1:{listener.getsockname()[1]}"
        self.origin = f"http://{self.host}"
        self.callback(LoopbackServer(self._serve, listener, lifespan="off", interface="asgi3").stop)

    async def _serve(self, scope, receive, send):
        self.requests.append(f"{scope['method']} {scope['path']}")
        reply = self._replies.get(scope["path"], [])
        await (HTMLResponse if isinstance(reply, str) else JSONResponse)(reply)(scope, receive, send)


def sentry(backend, folder):
    """Its package speaks only stdio. With no DSN in its environment, it sends no telemetry."""
    options = "--access-token=test", f"--host={backend.host}", "--insecure-http", f"--mcp-url={backend.origin}"
    return _serving(folder, NODE_FOLDER / "over-http.js", _PACKAGES / "@sentry/mcp-server/dist/index.js", *options)


def supabase(backend, folder):
    """Any bearer token will do."""
    return _serving(
        folder,
        _PACKAGES / "@supabase/mcp-server-supabase/dist/cli.js",
        "--http",
        "--port=0",
        f"--api-url={backend.origin}",
        f"--content-api-url={backend.origin}/docs",
        f"--secret-url-template={backend.origin}/secrets?ref={{ref}}&name={{name}}",
    )


def playwright(folder):
    arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    launch = {"executablePath": needs("chromium"), "args": arguments, "headless": True, "chromiumSandbox": False}
    config = folder / "playwright.json"
    config.write_text(json.dumps({"browser": {"browserName": "chromium", "isolated": True, "launchOptions": launch}}))
    options = f"--config={config}", "--host=127.0.0.1", "--port=0", "--timeout-settle=0"
    return _serving(folder, _PACKAGES / "@playwright/mcp/cli.js", *options)


@contextmanager
def _serving(folder, *arguments):
    """Yield the URL of a Node server, which has `folder` as its home and none of our environment."""
    command = [needs("node"), f"--import={(NODE_FOLDER / 'loopback-only.js').as_uri()}", *arguments]
    environment = {"HOME": str(folder), "PATH": os.defpath}
    with running(command, stdout=PIPE, stderr=STDOUT, cwd=folder, env=environment) as server:
        said, port = [], None
        for line in server.stdout:
            said.append(line)
            if port := re.search(r"(?i)listening on http://[\w.]+:(\d+)", line):
                break
        assert port, "".join(said)
        Thread(target=said.extend, args=(server.stdout,), daemon=True).start()  # A full pipe would stop the server.
        yield f"http://127.0.0.1:{port[1]}/mcp"
