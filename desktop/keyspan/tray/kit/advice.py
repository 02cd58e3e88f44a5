"""The hub's advice names commands. Where the window can do the same, this points there instead."""

import re

_IN_THE_WINDOW = {
    r"First run: keyspan config set proxy": "Enter it as",
    r"( with)?: keyspan config set .*": " (see Settings).",
    r"then run: keyspan connect .* --client-id .*": "then enter its client ID under More options.",
    r"connect with --api-key or --header": "choose “An API key” under “Sign in with”",
    r"`keyspan doctor --fix`": "Repair",
}


def without_commands(advice: str) -> str:
    for command, place in _IN_THE_WINDOW.items():
        advice = re.sub(command, place, advice)
    return advice
