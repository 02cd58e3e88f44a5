"""At ten times the usual size, the window's work depends on what is visible and not on how much there is.

`pytest -s` also prints how long each step keeps the GUI thread busy. Nothing is asserted about that.
"""

import sqlite3
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import pytest
import tomlkit
from PySide6.QtCore import QAbstractEventDispatcher, QItemSelection, QItemSelectionModel, Qt
from starlette.responses import JSONResponse

from keyspan.ipc.requests import Add, ListTools, ReadActivity, SetRules
from keyspan.model import Options
from keyspan.tray.hub_client import HubClient
from keyspan.tray.widgets import item_views

SCREENFUL = 50


@dataclass
class Work:
    texts: set = field(default_factory=set)
    """The distinct texts that tables and lists have prepared for display."""
    requests: list = field(default_factory=list)

    def rows(self, prefix):
        return sum(text.startswith(prefix) for text in self.texts)

    def sent(self, kind):
        return [request for request in self.requests if isinstance(request, kind)]


@pytest.fixture
def record(qapp, monkeypatch):
    """A context manager that yields the Work done within it."""
    one_line, send = item_views.one_line, HubClient.send

    @contextmanager
    def recording(step):
        work, wakeups = Work(), [time.thread_time()]

        def record_text(text):
            work.texts.add(text)
            return one_line(text)

        def record_request(hub, owner, request, *callbacks, **named):
            work.requests.append(request)
            return send(hub, owner, request, *callbacks, **named)

        awake = QAbstractEventDispatcher.instance().awake
        timing = awake.connect(lambda: wakeups.append(time.thread_time()))
        with monkeypatch.context() as patch:
            patch.setattr(item_views, "one_line", record_text)
            patch.setattr(HubClient, "send", record_request)
            yield work
            qapp.processEvents()
        awake.disconnect(timing)
        longest = max(end - start for start, end in zip(wakeups, [*wakeups[1:], time.thread_time()], strict=True))
        print(f"{step}: {longest * 1000:.0f} ms")

    return recording


def test_a_hundred_connections(keyspan, provider, app, icon, user, record):
    config = tomlkit.parse(keyspan.config.read_text())
    config["connections"] = {f"server-{n:03}": {"url": f"{provider.origin}/{n}"} for n in range(99)}
    keyspan.config.write_text(tomlkit.dumps(config))
    sidebar = user.control("Connections")
    with record("100 connections arrive") as work:
        keyspan.ask(Add(provider.url, Options(name="server-099")))
        user.wait(lambda: sidebar.model().rowCount() == 100 and work.rows("server-"))
    assert work.rows("server-") < SCREENFUL
    with record("the last is opened") as work:
        sidebar.setFocus()
        user.press(Qt.Key.Key_End, Qt.KeyboardModifier.ControlModifier)
        user.wait(lambda: work.rows("server-099"))
    assert work.rows("server-") < SCREENFUL
    user.sees(provider.url)
    assert len(icon.contextMenu().actions()) < 25


def test_ten_thousand_tools(keyspan, provider, app, user, record):
    schema = {"type": "object", "properties": {f"field{n}": {"type": "string"} for n in range(5)}}
    tools = [{"name": f"tool_{n}", "description": "Does a thing. " * 20, "inputSchema": schema} for n in range(10_000)]
    listing = {"tools": tools, "resultType": "complete"}
    provider.fail("tools/list", lambda seen: JSONResponse({"jsonrpc": "2.0", "id": seen.json["id"], "result": listing}))
    keyspan.connect(provider)
    with record("10,000 tools arrive") as work:
        user.control("Views of this connection").setCurrentIndex(1)
        table = user.control("Tools")
        model = table.table_model
        user.wait(lambda: len(model.items) == 10_000 and work.rows("tool_"))
    assert work.rows("tool_") < SCREENFUL
    with record("a keystroke in the search") as work:
        user.type("Search tools", "9")
        user.wait(lambda: work.rows("tool_"))
    assert len(model.items) == 3439
    assert work.rows("tool_") < SCREENFUL
    assert not work.sent(ListTools)
    user.type("Search tools", "")
    with record("all are selected") as work:
        table.setFocus()
        user.press(Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
        user.wait(lambda: work.rows("tool_"))
    assert work.rows("tool_") < SCREENFUL
    user.sees("10,000 selected")
    user.choose(table.rule_menu, "Deny")
    user.sees("At most 1,000 rules")
    user.click("OK")
    first_thousand = QItemSelection(model.index(0, 0), model.index(999, model.columnCount() - 1))
    table.selectionModel().select(first_thousand, QItemSelectionModel.SelectionFlag.ClearAndSelect)
    with record("1,000 get a rule") as work:
        user.choose(table.rule_menu, "Deny")
        user.wait(lambda: model.items[999].rule == "deny")
    assert [tool.rule for tool in model.items] == ["deny"] * 1000 + ["ask"] * 9000
    assert len(work.sent(SetRules)) == 1
    assert work.rows("tool_") < SCREENFUL


def test_a_hundred_thousand_rows_of_activity(keyspan, demo, app, user, record):
    keyspan.stop_hub()
    with closing(sqlite3.connect(keyspan.home / "state.sqlite")) as database, database:
        rows = ((n, time.time(), "Cursor", "demo", "Team", f"tool_{n}", "read-only", 9, "ok") for n in range(100_000))
        database.executemany("INSERT OR REPLACE INTO activity VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    user.click("Start Keyspan")
    user.pick("Sections", "Activity")
    table = user.control("Activity")
    model = table.table_model
    with record("scrolling through 100,000 rows") as work:
        user.wait(lambda: table.scrollToBottom() or len(model.items) == 100_000)
    assert {request.limit for request in work.sent(ReadActivity)} == {1000}
    assert 0 < work.rows("tool_") < 2 * SCREENFUL * len(work.sent(ReadActivity))
    cursor = keyspan.assistant("demo")
    table.verticalScrollBar().setValue(50_000)
    top = model.items[table.rowAt(0)]
    with record("a new row arrives") as work:
        cursor.call("whoami")
        user.wait(lambda: model.items[0].tool == "whoami")
    assert model.items[table.rowAt(0)] == top
    assert work.sent(ReadActivity)[0].after == 99_999
    assert work.rows("tool_") < SCREENFUL


def test_a_prompt_with_megabytes_of_arguments(keyspan, demo, app, user, record):
    cursor = keyspan.assistant("demo")
    with record("a prompt with 4 MB of arguments"):
        cursor.start_call("add_note", {f"part{n}": "word " * 4000 for n in range(200)})
        user.button("Allow once")
    details = user.control("What it will send")
    document = details.document()
    assert document.characterCount() > 100_000
    assert max(document.findBlockByNumber(n).length() for n in range(document.blockCount())) < 4100
    cursor.start_call("add_note", {"title": "Another"})
    user.wait(lambda: len(app.hub.snapshot.approvals) == 2)
    assert details.document() is document, "A new snapshot must not lay the text out again"
