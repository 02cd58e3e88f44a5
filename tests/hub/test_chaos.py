"""Under random drops, restarts and cancellations, every request gets one answer and no tool runs twice."""

import json
import random
import time
from collections import Counter

import pytest

from tests.support.assistant import LEGACY, MODERN, assert_works, text_of
from tests.support.server import text_result
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.process
CALLS = 300


class Unreliable:
    """Gives each call the fate that its arguments name, and counts the runs."""

    def __init__(self, server):
        self.runs = []
        self._server = server
        self._turned_away = set()
        self._unsent = {}
        server.on |= {"work": self._work, "GET": self._resume}

    def _work(self, exchange):
        mark, fate, pause = (exchange.params["arguments"][name] for name in ("mark", "fate", "pause"))
        if fate in ("rate limit", "redirect") and mark not in self._turned_away:
            self._turned_away.add(mark)
            return exchange.reply(429 if fate == "rate limit" else 307, headers={"Retry-After": 0, "Location": "/mcp"})
        self.runs.append(mark)
        time.sleep(pause)
        answer = exchange.result(text_result(mark))
        match fate:
            case "drop":
                return exchange.drop()
            case "cut":
                return exchange.stream().write(b"data: {").drop()
            case "fail":
                return exchange.reply(502)
            case "resume":
                self._unsent[mark] = answer
                return exchange.stream().event(b"", id=mark, retry=5).drop()
            case "twice":
                return exchange.stream().event(answer).event(answer).end()
        return exchange.reply(200, answer)

    def _resume(self, exchange):
        if answer := self._unsent.get(exchange.headers["Last-Event-ID"]):
            return exchange.stream().event(answer).end()
        return self._server.usual(exchange)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_every_request_gets_one_answer_and_no_tool_runs_twice(relay, servers, seed):
    chance = random.Random(seed)
    both, modern = servers(), servers("modern")
    scripts = [Unreliable(both), Unreliable(modern)]
    assistants = [relay.assistant(both, LEGACY), relay.assistant(both, MODERN), relay.assistant(modern, LEGACY)]
    fates = ["answer"] * 6 + ["drop", "cut", "fail", "resume", "twice", "rate limit", "redirect"]
    kills, calls, cancelled = chance.sample(range(CALLS), 2), {}, set()

    for number in range(CALLS):
        assistant, server, mark = chance.choice(assistants), chance.choice([both, modern]), f"call-{number}"
        arguments = {"mark": mark, "fate": chance.choice(fates), "pause": chance.choice([0, 0, 0.005, 0.03])}
        calls[mark] = assistant.start("tools/call", {"name": "work", "arguments": arguments}, id=mark)
        roll = chance.random()
        if roll < 0.15:
            time.sleep(chance.choice([0, 0.002]))
            assistant.cancel(calls[mark])
            cancelled.add(mark)
        elif roll < 0.18:
            server.sessions.clear()
        elif roll < 0.2:
            server.stop()
            server.start()
        elif roll < 0.4:
            calls[mark].result(PATIENCE)  # Or the faults would all be over before the first call was sent.
        if number in kills and relay.keyspan.hub_pid():
            relay.keyspan.kill_hub()

    answers = {mark: call.result(PATIENCE) for mark, call in calls.items() if mark not in cancelled}
    results = {mark: text_of(answer["result"]) for mark, answer in answers.items() if "result" in answer}
    runs = Counter(mark for script in scripts for mark in script.runs)
    assert all(mark == text for mark, text in results.items())
    assert max(runs.values()) == 1
    assert CALLS / 4 < len(results) < len(answers)
    for assistant in assistants:
        assistant.request("tools/call", {"name": "echo", "arguments": {}})  # It may meet a connection that has died.
        assert_works(assistant)
        assistant.close()
        assert max(Counter(id for line in assistant.lines if (id := json.loads(line).get("id"))).values()) == 1
        assert assistant.unclaimed == []
