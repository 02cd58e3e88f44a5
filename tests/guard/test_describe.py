"""How a prompt shows a call. What a server or an assistant wrote stays text, there and in all that reports on it."""

from keyspan.guard import describe
from keyspan.ipc.requests import ChooseSpace
from tests.cli.conftest import terminal  # noqa: F401
from tests.support.assistant import refusal, text_from
from tests.support.server import READS, WRITES, requiring, tool


def laid_out(values):
    return [(argument.path, argument.value) for argument in describe.arguments(values)]


def test_nested_values_get_paths_and_empty_ones_still_show():
    values = {"rows": [{"title": "two\nlines", "tags": []}], "merge": False, "note": None}

    assert laid_out(values) == [
        ("rows[0].title", "two\nlines"),
        ("rows[0].tags", "[]"),
        ("merge", "false"),
        ("note", "null"),
    ]


def test_a_long_list_hides_no_flag_after_it_and_what_is_left_out_is_counted():
    shown = laid_out({"rows": list(range(2000)), "merge": True})

    assert shown[-3:] == [("rows[498]", "498"), ("merge", "true"), ("…", "1,501 more values are not shown")]


def test_long_names_and_values_are_cut_visibly():
    [(path, value)] = laid_out({"k" * 50_000: "v" * 50_000})

    assert path == "k" * 1000 + "…"
    assert value.endswith("v… (30,000 more characters are not shown)")


HOSTILE = "[red]<b>x\x1b]0;title\x07\x9b2J\u202e"
SPELLED_OUT = r"[red]<b>x\x1b]0;title\x07\x9b2J\u202e"


def test_names_descriptions_arguments_and_changes_are_spelled_out(keyspan, spaced, terminal):  # noqa: F811
    name = f"save{HOSTILE}"
    spaced.spaces = {"s1": f"space{HOSTILE}", "s2": "Work"}
    spaced.define(tool(name, WRITES, f"about{HOSTILE}", requiring("space")))
    assistant = keyspan.assistant("demo", name=f"assistant{HOSTILE}")
    told = refusal(assistant.call(name))
    keyspan.ask(ChooseSpace("demo", "s1"))
    screen = terminal("approve")
    screen.expect("appear here")

    call = assistant.start_call(name, {f"key{HOSTILE}": f"value{HOSTILE}"})
    screen.answer("/v] >", "a")
    assert text_from(call) == "ran"
    spaced.define(tool(name, READS, f"changed{HOSTILE}", requiring("space")))
    reports = [keyspan.run(*command).stdout for command in (["tools", "demo"], ["space", "demo"], ["log"])]
    screen.expect("Later")

    for part in ("save", "space", "about", "assistant", "key", "value", "changed"):
        assert part + SPELLED_OUT in screen.text
    for shown in (told, *reports):
        assert SPELLED_OUT in shown
    assert not any(control in shown for control in "\x07\x9b\u202e" for shown in (screen.raw, told, *reports))
