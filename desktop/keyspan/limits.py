"""How long the hub waits and how much it keeps."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The limits that a hub is started with. Times are in seconds."""

    user_wait: float = 50
    """For a call's sign-in and approval together, since many assistants give up at 60."""
    held_wait: float = 600
    """The same, for an assistant that is known to go on waiting while it is sent progress."""
    progress: float = 10
    """Between the progress notifications of a call that waits for the user."""
    dismissal: float = 0.5
    """A form that is turned down sooner than this was not seen by a person."""
    connection_grant: float = 900
    late_approval: float = 300
    """How long a prompt outlives its call, so that an answer can still let a retry through."""
    tray_start: float = 10
    reply: float = 30
    """For a server's answer to anything but a tool call."""
    stall: float = 30
    """For the rest of a message that has begun. Between messages, a server may be silent indefinitely."""
    list_age: float = 300
    """How long a saved list is fresh."""
    write_list_age: float = 30
    """How old the list of tools may be that a write is checked against."""
    list_wait: float = 1.3
    """For a live list or handshake. With a hub's start, this stays under the 2 s in which a handshake is promised."""
    other_list_wait: float = 0.3
    """Before a fresh list that was saved for another kind of client is served in place of the live one."""
    idle: float = 1800
    """Before a hub with no clients exits."""
    clock_check: float = 300
    """Between looks at the wall clock, since timers stand still while a machine sleeps."""
    activity_rows: int = 100_000
