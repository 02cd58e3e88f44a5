"""Keeps others' text literal in the places where Qt or the desktop would interpret it."""

import html

from keyspan.text import one_line, visible

_LOOKALIKES = str.maketrans("<>&", "‹›＆")


def for_control(text: str, limit: int = 60) -> str:
    """For a menu item, button or tab, where an ampersand would mark a shortcut."""
    return one_line(text, limit).replace("&", "&&")


def for_tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is markup, so make it markup for certain."""
    return f"<p style='white-space: pre-wrap'>{html.escape(visible(text[:1000]))}</p>" if text else ""


def for_desktop(text: str) -> str:
    """For a notification. Some desktops read markup in it and others would show the escapes, so use neither."""
    return one_line(text).translate(_LOOKALIKES)
