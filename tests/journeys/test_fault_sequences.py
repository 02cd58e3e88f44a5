"""Seeded sequences of calls and faults, checked against a model of what may have happened.

The hub and the bridges are processes. For a long run: pytest tests/journeys/test_fault_sequences.py --sequences 500
"""

import random
import time
from collections import Counter
from concurrent.futures import wait
from contextlib import suppress

import psutil
import tomlkit
from starlette.responses import JSONResponse

from keyspan.errors import HubDown, Problem
from keyspan.ipc.requests import Answer, ReadActivity, Role, Stop
from keyspan.ipc.views import State
from keyspan.model import Choice
from tests.auth.faults import after_acting, hang_up
from tests.support.assistant import LEGACY, MODERN, wrapped
from tests.support.installation import has_ended
from tests.support.programs import linux_only
from tests.support.provider import WatchedProvider
from tests.support.waiting import PATIENCE, wait_until

EVENTS = 40
SLOW_SECONDS = 0.3
NEVER_RAN = {"did not run", "failed", "cancelled", "waiting for approval"}
MISTAKES = ["[connections.demo\n", "[connections.demo.authorize-params]\nx = 1\n", "[connections.other]\nurl = 5\n"]


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(*map(int, metafunc.config.option.sequences.split(":"))))


class Bank(WatchedProvider):
    """Each write is a tool of its own, so that the log, which holds no arguments, tells them apart."""

    def __init__(self):
        super().__init__()
        self.runs = Counter()
        for number in range(EVENTS):
            self._add_write(f"pay_{number}")

    def _add_write(self, name):
        @self.mcp.tool(name=name)
        async def pay() -> str:
            self.runs[name] += 1
            return name


class World:
    """Makes things happen, and keeps the model: which writes have consent, and how often a grant may have ended."""

    def __init__(self, keyspan, bank, keychain, seed):
        self.keyspan, self.bank, self.keychain, self.random = keyspan, bank, keychain, random.Random(seed)
        keyspan.connect(bank)
        self.config = keyspan.config.read_text()
        self.assistants = [
            (keyspan.assistant("demo", version=LEGACY), lambda *call: call),
            (keyspan.assistant("demo", version=MODERN), lambda *call: call),
            (keyspan.assistant("--all"), wrapped),
        ]
        self.approver = keyspan.control(Role.TRAY)
        self.rule, self.is_locked, self.is_full = "ask", False, False
        self.requests, self.writes, self.consented, self.faults = [], {}, set(), []
        self.lost_replies = 0

    def step(self):
        events = {
            self.write: 8,
            self.read: 3,
            self.settle: 6,
            self.fail_call: 4,
            self.fail_any_request: 2,
            self.fail_refresh: 2,
            self.bank.store.expire_access_tokens: 3,
            self.toggle_keychain: 1,
            self.toggle_disk: 1,
            self.edit_config: 3,
            self.stop_hub: 1,
            self.pause_hub: 1,
        }
        [event] = self.random.choices(list(events), list(events.values()))
        print(event.__name__)
        event()

    def write(self):
        name = f"pay_{len(self.writes)}"
        self.writes[name] = self._start(name, {})
        self.consented |= {name} if self.rule == "allow" else set()

    def read(self):
        self._start("echo", {"text": "hi"})

    def settle(self):
        """Answer prompts until every request has its answer."""

        def is_settled():
            for prompt in self.approver.pending():
                choice = self.random.choice([Choice.ONCE] * 3 + [Choice.DENY])
                self.consented |= {prompt.tool.name} if choice is Choice.ONCE else set()
                with suppress(Problem):  # Something else has just decided it.
                    self.approver.ask(Answer(prompt.id, choice))
            return not wait(self.requests, timeout=0.02).not_done

        try:
            wait_until(is_settled, "every request to be answered")
        except AssertionError as error:
            error.add_note(f"{self.keyspan.connection()}\n{self.keyspan.ask(ReadActivity(limit=10))}")
            raise

    def fail_call(self):
        self._fail("tools/call", [400, 401, 403, 404, 429, 500, 502, 503, 504])

    def fail_any_request(self):
        self._fail(lambda request: request.path == "/mcp" and request.method == "POST", [429, 500, 503, 504])

    def fail_refresh(self):
        self._fail("refresh_token", [403, 404, 408, 429, 500, 502, 503, 504])
        self.bank.store.expire_access_tokens()

    def toggle_keychain(self):
        self.is_locked = not self.is_locked
        if self.keychain:
            (self.keychain.lock if self.is_locked else self.keychain.unlock)()
        else:
            paths = self.keyspan.key_file, self.keyspan.folder / "key-aside"
            paths[not self.is_locked].rename(paths[self.is_locked])

    def toggle_disk(self):
        self.is_full = not self.is_full
        self.keyspan.fill_disk(self.is_full)

    def edit_config(self, rule=None, mistake=None):
        rule = rule or self.random.choice(["allow", "allow", "ask", "deny"])
        mistake = self.random.choice([*MISTAKES, *[""] * 5]) if mistake is None else mistake
        print(" ", rule, repr(mistake))
        self.rule = None if "demo" in mistake else rule
        if self.rule == "allow":
            self.consented |= {name for name, call in self.writes.items() if not call.done()}
        rules = tomlkit.dumps({"connections": {"demo": {"rules": {"pay_*": rule}}}})
        (draft := self.keyspan.folder / "draft.toml").write_text(f"{self.config}\n{rules}\n{mistake}")
        draft.replace(self.keyspan.config)

    def stop_hub(self):
        pid = self.keyspan.hub_pid()
        try:
            with suppress(HubDown):
                self.keyspan.ask(Stop())
        except Problem:
            assert self.is_full or self.is_locked, "The hub refused to stop, though it can store everything"
            return
        if self.is_full or self.is_locked:  # It may be finishing a refresh that it must not lose.
            self._restore_storage(pid)
        wait_until(lambda: has_ended(pid), "the hub to stop")
        self.approver = self.keyspan.control(Role.TRAY)

    def pause_hub(self):
        hub = psutil.Process(self.keyspan.hub_pid())
        hub.suspend()
        self.write()
        time.sleep(SLOW_SECONDS)  # The length of the fault, and no wait for anything.
        hub.resume()

    def recover(self):
        """End every fault, and return once a read works again, unless a lost reply has ended the grant."""
        self._restore_storage(self.keyspan.hub_pid())
        for fault in self.faults:
            fault.times = 0
        self.edit_config("allow", "")
        self.settle()

        def has_recovered():
            answer = self.assistants[0][0].start_call("echo", {"text": "hi"}).result(PATIENCE)
            is_over = self.lost_replies and self.keyspan.connection().state is State.EXPIRED
            return is_over or ("result" in answer and not answer["result"].get("isError"))

        wait_until(has_recovered, "a read to work")

    def _restore_storage(self, pid):
        with suppress(psutil.NoSuchProcess):
            psutil.Process(pid).rlimit(psutil.RLIMIT_FSIZE, (-1, -1))
        self.is_full = False
        if self.is_locked:
            self.toggle_keychain()

    def _start(self, tool, arguments):
        assistant, spelling = self.random.choice(self.assistants)
        self.requests.append(assistant.start_call(*spelling(tool, arguments)))
        return self.requests[-1]

    def _fail(self, what, statuses):
        kind, has_acted = self.random.choice(["drop", "slow", *["status"] * 3]), self.random.random() < 0.5
        error = JSONResponse({"detail": "No session"}, self.random.choice(statuses), {"Retry-After": "0"})
        reply = {"drop": hang_up, "slow": None, "status": error}[kind]
        print(" ", kind, error.status_code, "after acting" * has_acted)

        def respond(request):
            if not has_acted and reply:
                return reply
            self.lost_replies += what == "refresh_token" and reply is not None
            return after_acting(self.bank, reply, SLOW_SECONDS * (reply is None))(request)

        self.faults.append(self.bank.fail(what, respond, times=1))


@linux_only
def test_no_sequence_of_faults_breaks_a_promise(keyspan, providers, browser, request, seed):
    keychain = request.getfixturevalue("keychain") if seed % 4 == 3 else None
    world = World(keyspan, bank := providers(Bank), keychain, seed)

    for _ in range(EVENTS):
        world.step()
    world.recover()
    logged = {row.tool for row in keyspan.ask(ReadActivity(limit=10_000)) if row.outcome not in NEVER_RAN}

    assert [name for name, runs in bank.runs.items() if runs > 1] == [], "A write ran twice"
    assert set(bank.runs) <= world.consented, "A write ran without consent"
    assert all(call.done() for call in world.requests)
    assert [assistant.unclaimed for assistant, _ in world.assistants] == [[], [], []], "A request got a second answer"
    assert len(browser.tabs) - 1 <= world.lost_replies, "A grant ended that a client could have kept"
    assert set(bank.runs) <= logged, "The log lacks a write that ran"
    request.node.user_properties += [("writes", len(world.writes)), ("ran", len(bank.runs))]
