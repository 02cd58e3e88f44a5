"""Keeps others' text literal in the places where Qt or the desktop would interpret it."""

import html

from keyspan.text import one_line, visible

_LOOKALIKES = str.maketrans({"<": "‹", ">": "›", "&": "&\N{ZERO WIDTH SPACE}"})


def for_control(text: str, limit: int = 60) -> str:
    """For a menu item, button or tab, where an ampersand would mark a shortcut."""
    return one_line(text, limit).replace("&", "&&")


def for_panel(text: str, limit: int) -> str:
    """For a menu item that the panel draws, where an underscore marks a shortcut.

    Qt turns the first ampersand into one, and leaves the others as they are, so it is given one to spare.
    In an item with a shortcut, GTK's panels lose even a doubled underscore, so a lookalike stands in.
    """
    line = one_line(text, limit)
    if "&" not in line:
        return line.replace("_", "__")
    return "&\N{ZERO WIDTH SPACE}" + line.replace("_", "\N{MODIFIER LETTER LOW MACRON}")


def for_tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is markup, so make it markup for certain."""
    return f"<p style='white-space: pre-wrap'>{html.escape(visible(text[:1000]))}</p>" if text else ""


def for_desktop(text: str) -> str:
    """For a notification. Some desktops read markup in it and others would show the escapes, so use neither."""
    return one_line(text).translate(_LOOKALIKES)
