"""The official clients search, read, and approve a write in their own prompt."""

import json
import subprocess
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from keyspan.model import Choice
from keyspan.system.programs import executable
from tests.guard.people import wrapped
from tests.support.programs import NODE_FOLDER, needs
from tests.support.waiting import PATIENCE

CALLS = [
    ("list_integration_tools", {"query": "create a note"}),
    wrapped("echo", {"text": "héllo"}),
    wrapped("add_note", {"title": "Plan"}),
]


@pytest.fixture
def check(keyspan, provider):
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider, space="team")

    def check(texts, *, modern):
        best = json.loads(texts[0])["tools"][0]
        assert (best["name"], best["inputSchema"]["required"]) == ("add_note", ["title"])
        assert texts[1:] == ["héllo", "Added 'Plan' to team."]
        assert keyspan.json("log")[-1]["decision"] == "allowed once"
        assert ("Mcp-Method" in provider.seen("tools/call")[-1].headers) == modern

    return check


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_python_client(keyspan, check, mode):
    async def approve(context, params):
        return ElicitResult(action="accept", content={"choice": Choice.ONCE})

    bridge = StdioServerParameters(command=executable("keyspan-bridge"), args=["--all"], env=keyspan.bare_environment())
    async with Client(bridge, mode=mode, elicitation_callback=approve) as client:
        await client.list_tools()
        texts = [(await client.call_tool(*call)).content[0].text for call in CALLS]

    check(texts, modern=mode == "auto")


@pytest.mark.parametrize("kind", ["v1", "v2", "v2-auto"])
def test_the_typescript_clients(check, kind):
    script = Path(__file__).with_name("sdk_client.mjs")
    command = [needs("node"), script, NODE_FOLDER, kind, executable("keyspan-bridge"), json.dumps(CALLS)]

    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=PATIENCE).stdout

    check(json.loads(printed), modern=kind == "v2-auto")
