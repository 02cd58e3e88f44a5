"""Sums up a connection for the front ends."""

import time

from keyspan.auth import schedule
from keyspan.auth.state import Status
from keyspan.hub.connection import Connection
from keyspan.ipc.views import ConnectionView, State
from keyspan.model import Rule
from keyspan.urls import host


def connection_view(connection: Connection) -> ConnectionView:
    profile, standing = connection.profile, connection.keeper.locker.standing
    state, detail, needs_user = _state(connection)
    last_used, last_used_by = connection.services.activity.last_use(profile.name)
    return ConnectionView(
        name=profile.name,
        url=profile.entry.url,
        title=profile.provider.title or host(profile.entry.url),
        provider=profile.provider_id,
        way=profile.entry.way,
        state=state,
        detail=detail,
        cause=detail.replace(profile.how_to_sign_in, "").removesuffix(_how_to_choose_space(profile.name)).strip(),
        needs_user=needs_user,
        account=standing.account,
        scopes=[profile.provider.scope(name) for name in standing.scopes] if standing.status is Status.ACTIVE else [],
        space=connection.spaces.chosen,
        spaces=connection.spaces.known or [],
        last_used=last_used,
        last_used_by=last_used_by,
        sign_in_by=schedule.end(standing, profile.provider.tokens),
        assistants=sorted(each.caller.name for each in connection.attachments if not each.caller.front_end),
        rules=connection.policy.rules,
        asking=profile.entry.rules.get("*") is not Rule.ALLOW,
        can_revoke=state not in (State.NEW, State.REVOKED),
        changed_tools=connection.policy.to_review,
        sign_in=connection.desk.attempt.presenter.view if connection.desk.attempt else None,
    )


def _state(connection: Connection) -> tuple[State, str, bool]:
    """Return the state, what to say about it, and whether the user must act."""
    keeper, profile = connection.keeper, connection.profile
    standing = keeper.locker.standing
    failure = f"{connection.desk.failure} " if connection.desk.failure else ""
    if connection.desk.attempt:
        return State.SIGNING_IN, "", False
    if standing.status is Status.REVOKED:
        return State.REVOKED, failure or "Assistants are refused until you sign in.", False
    if locked := keeper.locker.locked or keeper.locker.unsaved:
        unsaved = "The newest token is in memory only, until it can be stored. " if keeper.locker.unsaved else ""
        return State.LOCKED, f"{unsaved}{locked}", True
    if standing.status is Status.EXPIRED or (standing.ends_at and standing.ends_at <= time.time()):
        return State.EXPIRED, failure or f"The provider has ended this sign-in. {profile.how_to_sign_in}", True
    if standing.status is Status.NEW:
        trouble = failure or connection.advice or str(keeper.renewer.problem or connection.endpoint.outage or "")
        return State.NEW, trouble.strip(), bool(connection.advice)
    if refusal := keeper.refusal:
        return State.EXPIRED, str(refusal), True
    if trouble := str(connection.endpoint.outage or keeper.renewer.problem or ""):
        return State.OFFLINE, trouble, False
    if connection.spaces.needs_choice:
        vanished = "The chosen space is gone. " if profile.entry.space else ""
        return State.NEEDS_SPACE, vanished + _how_to_choose_space(profile.name), True
    if time.time() >= schedule.warning(standing, profile.provider.tokens):
        ends = time.strftime("%d %B at %H:%M", time.localtime(schedule.end(standing, profile.provider.tokens)))
        return (
            State.CONNECTED,
            f"The provider ends this sign-in on {ends.lstrip('0')}. Sign in again before then.",
            True,
        )
    return State.CONNECTED, failure.strip(), False


def _how_to_choose_space(name: str) -> str:
    return f"Choose a space in Keyspan, or run: keyspan space {name} ID"
