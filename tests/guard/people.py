"""The user at a front end, and what an assistant makes of its answers."""

import json

from keyspan.ipc.requests import Answer, Status
from tests.support.assistant import text_of
from tests.support.waiting import PATIENCE, wait_until


class Person:
    def __init__(self, control):
        self.control = control
        self.ask = control.ask

    @property
    def waiting(self):
        return self.ask(Status()).approvals

    def prompts(self, count=1):
        return wait_until(lambda: len(waiting := self.waiting) == count and waiting, f"{count} prompts")

    def answer(self, choice):
        """Answer the only prompt, and return it."""
        [prompt] = self.prompts()
        self.ask(Answer(prompt.id, choice))
        return prompt

    def decide(self, started, choice):
        """Answer the prompt for a call that has been started, and return the call's text."""
        self.answer(choice)
        return outcome(started)


def outcome(started):
    return text_of(started.result(PATIENCE)["result"])


def refusal(result):
    assert result.get("isError"), result
    return text_of(result)


def wrapped(tool, arguments=None, integration="demo"):
    """The tool and arguments with which `--all` makes a call."""
    return "call_integration_tool", {"integration": integration, "tool": tool, "arguments": arguments or {}}


def found(assistant, **search):
    return json.loads(text_of(assistant.call("list_integration_tools", search)))
