"""Ten times the usual size. The limit is loose enough for a busy machine; `pytest -s` prints the figures."""

import sqlite3
import time
from contextlib import closing, contextmanager

import pytest
import tomlkit
from PySide6.QtCore import QAbstractEventDispatcher, Qt
from starlette.responses import JSONResponse

from keyspan.ipc.requests import Add
from keyspan.model import Options

LONGEST_STALL = 1.0


@pytest.fixture
def smooth(qapp):
    """Checks the most CPU time that the GUI thread spends between two looks at its events."""

    @contextmanager
    def timed(what):
        looks = [time.thread_time()]
        awake = QAbstractEventDispatcher.instance().awake
        watching = awake.connect(lambda: looks.append(time.thread_time()))
        yield
        qapp.processEvents()
        awake.disconnect(watching)
        longest = max(after - before for before, after in zip(looks, [*looks[1:], time.thread_time()], strict=True))
        print(f"{what}: {longest * 1000:.0f} ms")
        assert longest < LONGEST_STALL

    return timed


def test_a_hundred_connections(keyspan, provider, app, icon, user, smooth):
    config = tomlkit.parse(keyspan.config.read_text())
    config["connections"] = {f"server-{n:03}": {"url": f"{provider.origin}/{n}"} for n in range(99)}
    keyspan.config.write_text(tomlkit.dumps(config))
    sidebar = user.control("Connections")
    with smooth("100 connections arrive"):
        keyspan.ask(Add(provider.url, Options(name="server-099")))
        user.wait(lambda: sidebar.model().rowCount() == 100)
    with smooth("the last is opened"):
        sidebar.setFocus()
        user.press(Qt.Key.Key_End, Qt.KeyboardModifier.ControlModifier)
    user.sees(provider.url)
    assert len(icon.contextMenu().actions()) < 25


def test_ten_thousand_tools(keyspan, provider, app, user, smooth):
    schema = {"type": "object", "properties": {f"field{n}": {"type": "string"} for n in range(5)}}
    tools = [{"name": f"tool_{n}", "description": "Does a thing. " * 20, "inputSchema": schema} for n in range(10_000)]
    listing = {"tools": tools, "resultType": "complete"}
    provider.fail("tools/list", lambda seen: JSONResponse({"jsonrpc": "2.0", "id": seen.json["id"], "result": listing}))
    keyspan.connect(provider)
    with smooth("10,000 tools arrive"):
        user.control("Views of this connection").setCurrentIndex(1)
        table = user.control("Tools")
        user.wait(lambda: len(table.rows.items) == 10_000)
    with smooth("a keystroke in the search"):
        user.type("Search tools", "9")
    assert len(table.rows.items) == 3439
    user.type("Search tools", "")
    with smooth("all are selected"):
        table.setFocus()
        user.press(Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
    user.sees("10,000 selected")
    with smooth("all get a rule"):
        user.choose(table.rule_menu, "Deny")
        user.wait(lambda: table.rows.items[-1].rule == "deny")
    assert {tool.rule for tool in table.rows.items} == {"deny"}


def test_a_hundred_thousand_rows_of_activity(keyspan, demo, app, user, smooth):
    keyspan.stop_hub()
    with closing(sqlite3.connect(keyspan.home / "state.sqlite")) as database, database:
        rows = ((n, time.time(), "Cursor", "demo", "Team", f"tool_{n}", "read-only", 9, "ok") for n in range(100_000))
        database.executemany("INSERT OR REPLACE INTO activity VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    user.click("Start Keyspan")
    user.pick("Sections", "Activity")
    table = user.control("Activity")
    with smooth("scrolling through 100,000 rows"):
        user.wait(lambda: table.scrollToBottom() or len(table.rows.items) == 100_000)
    cursor = keyspan.assistant("demo")
    table.verticalScrollBar().setValue(50_000)
    top = table.rows.items[table.rowAt(0)]
    with smooth("a new row arrives"):
        cursor.call("whoami")
        user.wait(lambda: table.rows.items[0].tool == "whoami")
    assert table.rows.items[table.rowAt(0)] == top


def test_a_prompt_with_megabytes_of_arguments(keyspan, demo, app, user, smooth):
    cursor = keyspan.assistant("demo")
    with smooth("a prompt with 4 MB of arguments"):
        cursor.start_call("add_note", {f"part{n}": "word " * 4000 for n in range(200)})
        user.button("Allow once")
