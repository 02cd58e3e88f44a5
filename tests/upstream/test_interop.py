"""The official clients, on servers that others wrote, get the same through the bridge as directly."""

import asyncio
import base64
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from mcp import Client, StdioServerParameters, types

from keyspan.demo.loopback import LoopbackServer, listen
from keyspan.system.programs import executable
from tests.support import sdk_server
from tests.support.assistant import LEGACY, MODERN, text_from, text_of
from tests.support.programs import node
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.filterwarnings("ignore:The logging capability is deprecated")

BRIDGE = executable("keyspan-bridge")
ERAS = ["legacy", "both", "modern"]
MODERN_FIELDS = ("resultType", "ttlMs", "cacheScope", "_meta")
"""A translated result keeps them, and a legacy client ignores them."""


@pytest.fixture(scope="module")
def urls():
    with ExitStack() as stack:
        listeners = {era: listen() for era in ERAS}
        for era, listener in listeners.items():
            stack.callback(LoopbackServer(sdk_server.app(era), listener).stop)
        yield {era: f"http://127.0.0.1:{listener.getsockname()[1]}/mcp" for era, listener in listeners.items()}


def bridge(name):
    return StdioServerParameters(command=BRIDGE, args=[name], env={"KEYSPAN_HOME": os.environ["KEYSPAN_HOME"]})


def always(value):
    return lambda *_: asyncio.sleep(0, value)


async def typescript(mode, url=None, name=None):
    command = node("sdk-tour.js", mode, *([url] if url else [BRIDGE, name]))
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


async def python(mode, url=None, name=None):
    sampled = types.CreateMessageResult(role="assistant", model="none", content=types.TextContent(text="héllo"))
    progress = []
    async with Client(
        url or bridge(name),
        mode=mode,
        sampling_callback=always(sampled),
        list_roots_callback=always(types.ListRootsResult(roots=[types.Root(uri="file:///project")])),
        elicitation_callback=always(types.ElicitResult(action="accept", content={"text": "世界"})),
    ) as client:
        results = {
            "tools": await client.list_tools(),
            "add": await client.call_tool("add", {"a": 2, "b": 3}),
            "fail": await client.call_tool("fail"),
            "count": await client.call_tool(
                "count", progress_callback=lambda *step: asyncio.sleep(0, progress.append(step))
            ),
            "consult": await client.call_tool("consult"),
            "resources": await client.list_resources(),
            "templates": await client.list_resource_templates(),
            "read": await client.read_resource("note://pinned"),
            "prompts": await client.list_prompts(),
            "prompt": await client.get_prompt("greet", {"name": "世界"}),
            "completion": await client.complete(types.PromptReference(name="greet"), {"name": "name", "value": "w"}),
        }
        about = [client.server_info.name, client.instructions]
        seen = {"version": client.protocol_version, "about": about, "progress": progress}
    return seen | {step: result.model_dump(by_alias=True, mode="json") for step, result in results.items()}


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("client", [pytest.param(typescript, marks=pytest.mark.slow), python])
async def test_the_bridge_gives_what_a_direct_connection_does(relay, urls, client, mode, era):
    is_translated = (mode, era) == ("legacy", "modern")
    direct = await client(mode, url=urls["both" if is_translated else era])
    bridged = await client(mode, name=relay.name(urls[era]))
    for result in [*direct.values(), *bridged.values()]:
        for field in MODERN_FIELDS if is_translated and isinstance(result, dict) else ():
            result.pop(field, None)
    assert bridged == direct
    assert bridged["version"] == (LEGACY if "legacy" in (mode, era) else MODERN)
    assert (text_of(bridged["consult"]), len(bridged["progress"])) == ("世界 héllo file:///project", 2)


async def test_a_modern_client_hears_the_servers_news(relay, urls):
    async with (
        Client(bridge(relay.name(urls["modern"]))) as client,
        client.listen(tools_list_changed=True, resource_subscriptions=["note://pinned"]) as news,
    ):
        await client.call_tool("touch")
        assert [type(await anext(news)).__name__ for _ in range(2)] == ["ResourceUpdated", "ToolsListChanged"]


def test_a_legacy_assistant_hears_a_modern_servers_news_and_logs(relay, urls):
    assistant = relay.bridge(urls["modern"])
    offered = assistant.handshake()["capabilities"]
    assert offered["resources"]["subscribe"]
    assistant.result("logging/setLevel", {"level": "info"})
    assistant.result("resources/subscribe", {"uri": "note://pinned"})
    assistant.call("touch")
    assert assistant.notified("notifications/message")[0]["params"]["data"] == "Touching"
    assert assistant.notified("notifications/resources/updated")[0]["params"]["uri"] == "note://pinned"
    assistant.notified("notifications/tools/list_changed")


def test_ten_calls_go_on_after_an_sdk_server_restarts(relay, exit_stack):
    listener = listen()
    port = listener.getsockname()[1]
    first = LoopbackServer(sdk_server.app("legacy"), listener)
    exit_stack.callback(first.stop)
    assistant = relay.assistant(f"http://127.0.0.1:{port}/mcp")
    first.stop()
    exit_stack.callback(LoopbackServer(sdk_server.app("legacy"), listen(port)).stop)
    calls = [assistant.start_call("add", {"a": number, "b": 0}) for number in range(10)]
    assert [text_from(call) for call in calls] == list("0123456789")


_VARYING = re.compile(
    r"[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8}|\d{4}-\d\d-\d\dT[\d:.]+Z|\d+:\d\d:\d\d|(?<=session )undefined"
)
"""The ids of sessions and tasks, and the time."""


def tour(*target):
    done = subprocess.run(node("everything-tour.js", *target), capture_output=True, text=True, timeout=2 * PATIENCE)
    assert done.returncode == 0, done.stderr
    return json.loads(_VARYING.sub("…", done.stdout), object_hook=with_steady_blob)


def with_steady_blob(fields):
    if "blob" in fields:
        fields["blob"] = _VARYING.sub("…", base64.b64decode(fields["blob"]).decode("latin-1"))
    return fields


@pytest.mark.parametrize("transport", ["streamable", "sse"])
def test_every_feature_of_server_everything_gives_the_same_through_the_bridge(relay, everythings, transport):
    url = everythings(transport=transport, protected=False).url
    with ThreadPoolExecutor() as pool:
        tours = [pool.submit(tour, url), pool.submit(tour, executable("keyspan-bridge"), relay.name(url))]
    direct, bridged = (each.result() for each in tours)
    answers = bridged.pop("answers")
    for asked, answer in direct.pop("answers").items():
        assert answers[asked] == answer, asked
    assert bridged == direct

    called = {asked.split()[1] for asked in answers if asked.startswith("tools/call")}
    assert called == {tool["name"] for tool in answers["tools/list"]["tools"]}
    assert {asked for asked, answer in answers.items() if "code" in answer or answer.get("isError")} == {
        "future/method",
        "resources/read demo://resource/dynamic/none",
        "tasks/cancel",
        "tools/call get-sum invalid",
        "tools/call trigger-url-elicitation error",
    }
    assert (len(bridged["progress"]), len(bridged["questions"])) == (3, 9)
