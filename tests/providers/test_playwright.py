"""A server whose every step is destructive, and which has no catalog entry: @playwright/mcp."""

import pytest

from keyspan.model import Choice
from tests.providers import makers
from tests.support.assistant import text_of
from tests.support.programs import linux_only

pytestmark = [pytest.mark.slow, linux_only]

PAGE = """<input id="item"><button onclick="list.append(item.value + ';')">Add</button><p id="list"></p>"""


def test_a_browser_task_of_25_steps_costs_one_prompt(keyspan, approver, exit_stack, tmp_path):
    site = exit_stack.enter_context(makers.Backend({"/": PAGE}))
    keyspan.connect(exit_stack.enter_context(makers.playwright(tmp_path)), "playwright")
    assistant = keyspan.assistant("playwright")
    items = [f"item {number}" for number in range(11)]
    steps = [("browser_navigate", {"url": site.origin}), ("browser_snapshot", {})]
    for item in items:
        steps += [("browser_type", {"target": "#item", "text": item}), ("browser_click", {"target": "button"})]
    steps.append(("browser_snapshot", {}))

    results, prompts = approver.oversee(assistant, steps, Choice.CONNECTION)

    assert (len(steps), len(prompts)) == (25, 1)
    assert ";".join(items) in text_of(results[-1])
