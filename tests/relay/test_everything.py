"""server-everything gives the official client the same through the bridge as directly."""

import base64
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from keyspan.system.programs import executable
from tests.support.programs import node
from tests.support.waiting import PATIENCE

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
def test_every_feature_gives_the_same_through_the_bridge(relay, everythings, transport):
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
