"""Sums a connection up for front ends and models."""

import time

from keyspan.auth.state import Status
from keyspan.errors import Problem
from keyspan.guard.rules import is_asking
from keyspan.hub.connection import Connection
from keyspan.hub.hub import Hub
from keyspan.ipc.views import ConnectionView, State
from keyspan.urls import host


def connection_view(hub: Hub, connection: Connection) -> ConnectionView:
    """Return all that a front end shows of a connection."""
    config, account, sign_in = connection.config, connection.account, connection.authenticator.state
    state, problem, needs_user = state_of(hub, connection)
    last_used, last_used_by = hub.activity.last_call(config.name)
    attempt = hub.sign_ins.attempts.get(connection)
    return ConnectionView(
        name=config.name,
        url=config.entry.url,
        title=config.provider.title or host(config.entry.url),
        provider=config.provider_id,
        way=config.entry.way,
        state=state,
        detail=str(problem or ""),
        cause=f"{problem.what} {problem.advice}".strip() if problem else "",
        action=problem.action if problem else None,
        needs_user=needs_user,
        account=sign_in.account,
        scopes=[config.provider.scope(name) for name in sign_in.scopes] if sign_in.status is Status.ACTIVE else [],
        space=connection.space(),
        spaces=account.spaces or [],
        last_used=last_used,
        last_used_by=last_used_by,
        sign_in_by=sign_in.end(config.provider.tokens),
        assistants=sorted(filter(None, (client.assistant_name for client in connection.clients))),
        rules=account.history.rules(connection.policy),
        asking=is_asking(config.entry),
        can_revoke=sign_in.status not in (Status.NEW, Status.REVOKED)
        or bool(attempt or connection.authenticator.locked),
        changed_tools=len(account.history.to_review(connection.policy)),
        sign_in=attempt.progress.view if attempt else None,
        access=config.entry.access,
        access_for=config.entry.access_for,
        conditional_rules=config.entry.conditional_rules,
        approved_for=config.entry.approved_for,
        also_spaces=config.entry.also_spaces,
        unreviewed=account.history.unreviewed(connection.policy),
    )


def state_of(hub: Hub, connection: Connection) -> tuple[State, Problem | None, bool]:
    """Return a connection's state, what to say about it, and whether the user must act."""
    authenticator, config, outage = connection.authenticator, connection.config, connection.account.endpoint.outage
    sign_in, failure = authenticator.state, hub.sign_ins.failure(connection)
    if connection in hub.sign_ins.attempts:
        return State.SIGNING_IN, None, False
    if sign_in.status is Status.REVOKED:
        return State.REVOKED, failure or Problem("Assistants are refused until you sign in."), False
    if connection.mistake:
        return State.MISCONFIGURED, connection.mistake, True
    if connection.pause and not authenticator.unsaved:
        return State.PAUSED, connection.pause, False
    if unsaved := authenticator.unsaved:
        what = f"The newest token is in memory only, until it can be stored. {unsaved.what}"
        return State.LOCKED, Problem(what, unsaved.advice, unsaved.action), True
    if authenticator.locked:
        return State.LOCKED, authenticator.locked, True
    if sign_in.status is Status.EXPIRED or (sign_in.ends_at and sign_in.ends_at <= time.time()):
        return State.EXPIRED, failure or Problem("The provider has ended this sign-in.", action=config.sign_in), True
    if sign_in.status is Status.NEW:
        return (
            State.NEW,
            failure or connection.advice or authenticator.refresh_problem or outage,
            bool(connection.advice),
        )
    if sign_in.refusal:
        return State.EXPIRED, Problem(sign_in.refusal, action=config.sign_in), True
    if trouble := outage or authenticator.refresh_problem:
        return State.OFFLINE, trouble, False
    if connection.needs_space:
        what = "The chosen space is gone." if config.entry.space else "No space has been chosen."
        return State.NEEDS_SPACE, Problem(what, action=config.choose_space), True
    if unlisted := connection.unlisted_space:
        return State.CONNECTED, unlisted, True
    if time.time() >= sign_in.warning_time(config.provider.tokens):
        end = time.strftime("%d %B at %H:%M", time.localtime(sign_in.end(config.provider.tokens))).lstrip("0")
        warning = Problem(f"The provider ends this sign-in on {end}.", "Sign in again before then.", config.sign_in)
        return State.CONNECTED, warning, True
    return State.CONNECTED, failure, False
