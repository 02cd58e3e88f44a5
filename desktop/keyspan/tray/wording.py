"""Puts states, times and counts into words."""

import time

from PySide6.QtCore import QDateTime, QLocale

from keyspan.ipc.views import ConnectionView, State
from keyspan.tray.kit.theme import Tone

_TONES = {
    State.NEW: Tone.QUIET,
    State.SIGNING_IN: Tone.BUSY,
    State.CONNECTED: Tone.GOOD,
    State.NEEDS_SPACE: Tone.WARNING,
    State.OFFLINE: Tone.QUIET,
    State.LOCKED: Tone.WARNING,
    State.EXPIRED: Tone.WARNING,
    State.REVOKED: Tone.QUIET,
}


def status(view: ConnectionView) -> str:
    if view.state is not State.CONNECTED:
        return view.state.capitalize()
    if view.changed_tools:
        return f"{count(view.changed_tools, 'tool')} to review"
    if view.needs_user:
        return "Needs you"
    return f"Connected to {view.space.name}" if view.space else "Connected"


def emblem(view: ConnectionView) -> str:
    """What its avatar stands for. Without a provider the title is a host, and most of those start with "mcp"."""
    return view.title if view.provider else view.name


def tone(view: ConnectionView) -> Tone:
    wanted = view.needs_user or (view.changed_tools and view.state is State.CONNECTED)
    return Tone.WARNING if wanted and view.state is not State.SIGNING_IN else _TONES[view.state]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def moment(seconds: float) -> str:
    """Not "5 minutes ago", which would need a timer to stay true."""
    when = QDateTime.fromSecsSinceEpoch(int(seconds))
    days = QDateTime.fromSecsSinceEpoch(int(time.time())).daysTo(when)
    date = QLocale().toString(when.date(), "d MMM" if abs(days) < 300 else "d MMM yyyy")
    day = {-1: "Yesterday", 0: "Today", 1: "Tomorrow"}.get(days, date)
    return f"{day}, {when.toString('HH:mm')}"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    return f"{max(milliseconds, 1):.0f} ms" if milliseconds < 999.5 else f"{milliseconds / 1000:,.1f} s"
