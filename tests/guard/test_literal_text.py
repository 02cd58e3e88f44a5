"""What a server or an assistant wrote stays text in the real `keyspan approve`, and in all that reports on it."""

from keyspan.ipc.requests import ChooseSpace
from tests.cli.conftest import terminal  # noqa: F401
from tests.guard.people import outcome, refusal
from tests.guard.server import READS, WRITES, scoped, tool

HOSTILE = "[red]<b>x\x1b]0;title\x07\x9b2J\u202e"
SPELLED_OUT = r"[red]<b>x\x1b]0;title\x07\x9b2J\u202e"


def test_names_descriptions_arguments_and_changes_are_spelled_out(keyspan, spaced, terminal):  # noqa: F811
    name = f"save{HOSTILE}"
    spaced.spaces = {"s1": f"space{HOSTILE}", "s2": "Work"}
    spaced.define(tool(name, WRITES, f"about{HOSTILE}", scoped("space")))
    assistant = keyspan.assistant("demo", name=f"assistant{HOSTILE}")
    told = refusal(assistant.call(name))
    keyspan.ask(ChooseSpace("demo", "s1"))
    screen = terminal("approve")
    screen.expect("appear here")

    call = assistant.start_call(name, {f"key{HOSTILE}": f"value{HOSTILE}"})
    screen.answer("Always allow >", "a")
    assert outcome(call) == "ran"
    spaced.define(tool(name, READS, f"changed{HOSTILE}", scoped("space")))
    reports = [keyspan.run(*command).stdout for command in (["tools", "demo"], ["space", "demo"], ["log"])]
    screen.expect("Later >")

    for part in ("save", "space", "about", "assistant", "key", "value", "changed"):
        assert part + SPELLED_OUT in screen.text
    for shown in (told, *reports):
        assert SPELLED_OUT in shown
    assert not any(control in shown for control in "\x07\x9b\u202e" for shown in (screen.raw, told, *reports))
