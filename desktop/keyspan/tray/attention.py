"""Decides, from snapshots alone, what the icon shows and what is worth a notification."""

from keyspan.ipc.views import ConnectionView, Snapshot, State
from keyspan.tray.kit.icons import Mood
from keyspan.tray.wording import count


def mood(snapshot: Snapshot) -> Mood:
    waiting = any(not approval.timed_out for approval in snapshot.approvals)
    if waiting or snapshot.problem or _in_need(snapshot):
        return Mood.NEEDS_YOU
    return Mood.BUSY if any(view.state is State.SIGNING_IN for view in snapshot.connections) else Mood.WELL


def summary(snapshot: Snapshot) -> str:
    """It holds no server's text, so it is safe wherever it goes."""
    if waiting := sum(not approval.timed_out for approval in snapshot.approvals):
        return f"{count(waiting, 'call')} waiting for you"
    if snapshot.problem:
        return "The settings file has a mistake"
    if in_need := len(_in_need(snapshot)):
        return f"{count(in_need, 'connection')} {'needs' if in_need == 1 else 'need'} you"
    if mood(snapshot) is Mood.BUSY:
        return "Signing in…"
    connected, total = sum(view.state is State.CONNECTED for view in snapshot.connections), len(snapshot.connections)
    if not total:
        return "No connections yet"
    return f"{connected} connected" if connected == total else f"{connected} of {total} connected"


class Notices:
    """Tells of each need once, even across a restart of the hub."""

    def __init__(self) -> None:
        self._told: dict[str, State] = {}

    def fresh(self, snapshot: Snapshot) -> list[ConnectionView]:
        in_need = _in_need(snapshot)
        news = [view for view in in_need if self._told.get(view.name) is not view.state]
        self._told = {view.name: view.state for view in in_need}
        return news


def _in_need(snapshot: Snapshot) -> list[ConnectionView]:
    return [view for view in snapshot.connections if view.needs_user and view.state is not State.SIGNING_IN]
