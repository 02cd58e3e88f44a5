import sys

import pytest
import time_machine
from rich.cells import cell_len

from keyspan.cli.terminal import format_age, show_table

HEADINGS = ("Name", "Account", "Unused", "Last used", "About")
ROWS = [
    ("notes", "someone@a-long-name.example.com", "", "9 min ago by Claude Desktop", "日本語のメモ" * 20),
    ("wiki", "", "", "", ""),
]


def shown(capsys, monkeypatch, columns):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("COLUMNS", str(columns))
    show_table(HEADINGS, ROWS)
    return capsys.readouterr().out


@pytest.mark.parametrize("columns", [40, 60, 80, 120])
def test_a_table_fits_its_terminal_and_only_the_last_column_is_cut(capsys, monkeypatch, columns):
    table = shown(capsys, monkeypatch, columns)

    assert max(map(cell_len, table.splitlines())) <= columns
    assert all(cell in table for row in ROWS for cell in row[:-1])
    assert "日本語のメモ" in table


def test_columns_that_do_not_fit_go_onto_an_indented_line(capsys, monkeypatch):
    lines = shown(capsys, monkeypatch, 60).splitlines()

    assert lines[:2] == ["NAME   ACCOUNT", "    LAST USED                    ABOUT"]
    assert lines[-1] == "wiki"


def test_in_a_pipe_each_row_is_one_whole_line(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")

    show_table(HEADINGS, ROWS)

    _, first, _ = capsys.readouterr().out.splitlines()
    assert first == "  ".join(filter(None, ROWS[0]))


@pytest.mark.parametrize(
    ("seconds", "age"), [(59, "just now"), (60, "1 min ago"), (7199, "1 h ago"), (86400, "1 d ago")]
)
def test_an_age_is_given_in_its_largest_unit(seconds, age):
    with time_machine.travel(1_000_000, tick=False):
        assert format_age(1_000_000 - seconds) == age
