"""Puts a committed sample home in place, and has the provider honour the made-up secrets in it."""

import json
import shutil
from pathlib import Path

from starlette.responses import JSONResponse

from keyspan.ipc.views import State
from keyspan.model import Rule
from tests.support.assistant import text_of

SAMPLES = Path(__file__).parent / "samples" / "version-1"
PORT = 18627
API_KEY = "made-up-api-key"
TENANT = "made-up-tenant-header"
USER_HOME = "/home/user"
"""Stands for the user's folder in assistants.json."""
_RENEWED = "made-up-renewed-token"


class Sample:
    def __init__(self, name, keyspan, server):
        self.folder = SAMPLES / name
        self.issued = json.loads((self.folder / "issued.json").read_text())
        self._keyspan = keyspan
        self._server = server
        shutil.copytree(self.folder / "home", keyspan.home, dirs_exist_ok=True)
        server.keys += [API_KEY, _RENEWED]
        renewal = {"access_token": _RENEWED, "token_type": "Bearer", "expires_in": 3600}
        server.fail("refresh_token", JSONResponse(renewal))

    def assert_nothing_is_lost(self):
        """Both connections, with their rules and sign-ins."""
        demo = self._keyspan.connection("demo")
        assert (demo.account, demo.space.id, demo.rules["delete_*"]) == ("you@example.com", "team", Rule.DENY)
        assert [scope.name for scope in demo.scopes] == ["mcp"]

        assistant = self._keyspan.assistant("demo")
        assert "Welcome" in text_of(assistant.call("list_notes"))
        assert text_of(assistant.call("stamp")) == "stamped"  # It has "Always allow".
        assert assistant.call("delete_note", {"title": "Welcome"})["isError"]
        [refresh] = self._server.seen("refresh_token")
        assert self.issued.items() <= refresh.form.items()

        assert text_of(self._keyspan.assistant("keyed").call("echo", {"text": "hi"})) == "hi"
        headers = self._server.seen("tools/call")[-1].headers
        assert (headers["Authorization"], headers["X-Tenant"]) == (f"Bearer {API_KEY}", TENANT)
        assert {self._keyspan.connection(name).state for name in ("demo", "keyed")} == {State.CONNECTED}
        assert not self._keyspan.browser.tabs
