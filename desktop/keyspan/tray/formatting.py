"""Formats connections' states, counts and times for display."""

from PySide6.QtCore import QDateTime, QLocale

from keyspan.ipc.views import ConnectionView, State
from keyspan.tray.widgets.theme import Tone


def status_text(view: ConnectionView) -> str:
    """Return a connection's state in a few words."""
    if view.state is not State.CONNECTED:
        return view.state.capitalize()
    if view.changed_tools:
        return f"{plural(view.changed_tools, 'tool')} to review"
    if view.needs_user:
        return "Needs you"
    return f"Connected to {view.space.name}" if view.space else "Connected"


def status_tone(view: ConnectionView) -> Tone:
    """Return the colour of a connection's state."""
    if view.state is State.SIGNING_IN:
        return Tone.ACCENT
    if view.needs_user or (view.changed_tools and view.state is State.CONNECTED):
        return Tone.WARNING
    return Tone.SUCCESS if view.state is State.CONNECTED else Tone.MUTED


def avatar_name(view: ConnectionView) -> str:
    """Return the name for a connection's avatar. With no provider the title is a host, and most start with "mcp"."""
    return view.title if view.provider else view.name


def plural(number: int, noun: str) -> str:
    """Return a count with its noun, as in "2 tools"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_time(seconds: float) -> str:
    """Format a Unix time, as in "Today, 14:05". A relative time would need a timer to stay true."""
    when = QDateTime.fromSecsSinceEpoch(int(seconds))
    days = QDateTime.currentDateTime().daysTo(when)
    date = QLocale().toString(when.date(), "d MMM" if abs(days) < 300 else "d MMM yyyy")
    day = {-1: "Yesterday", 0: "Today", 1: "Tomorrow"}.get(days, date)
    return f"{day}, {when.toString('HH:mm')}"


def format_duration(milliseconds: float | None) -> str:
    """Format a duration, as in "12 ms" or "1.5 s"."""
    if milliseconds is None:
        return ""
    return f"{max(milliseconds, 1):.0f} ms" if milliseconds < 999.5 else f"{milliseconds / 1000:,.1f} s"
