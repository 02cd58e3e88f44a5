"""The whole way of a tool call, whether it comes from a bridge, from `--all`, or from a front end."""

import asyncio
import re
import time
from contextlib import suppress
from functools import partial

from keyspan.errors import MayHaveRun, NeedsUser, Problem, Refused, Unavailable
from keyspan.guard import elicitation, spaces
from keyspan.guard.decide import Decision, Policy, decide
from keyspan.guard.kinds import Invocation
from keyspan.hub.account import link_card
from keyspan.hub.activity import with_rule
from keyspan.hub.serve import approval
from keyspan.hub.serve.client import Call, ConnectionClient
from keyspan.mcp import messages, results
from keyspan.mcp.messages import Message
from keyspan.mcp.tools import Tool, arguments_of, decoded_arguments, not_an_object
from keyspan.model import Kind, Outcome, Reason, Rule, Space
from keyspan.text import one_line, suggestion
from keyspan.upstream import retry
from keyspan.upstream.replies import Rejected

_EXPLANATION_SECONDS = 5  # How long a failure is held back to learn whether its space still exists.


async def call_tool(client: ConnectionClient, call: Call) -> Message:
    """Run a call, and log it. If `retry` sends it again, it passes every check again first."""
    outcome: str = Outcome.FAILED
    is_held = client.assistant.holds_calls and "progressToken" in call.origin.meta
    call.patience = client.hub.limits.held_wait if is_held else client.hub.limits.user_wait
    try:
        try:
            attempt = partial(_check_and_send, client, call)
            answer = await retry.send(attempt, lambda: call.is_read, client.sign_in_waiter(call))
        except Rejected as rejected:
            answer = _servers_error(rejected, call)
        outcome = _outcome(answer)
        return answer if outcome is Outcome.OK else await _explained(client, call, answer)
    except Problem as problem:
        is_unsent = isinstance(problem, NeedsUser | Unavailable) and not isinstance(problem, MayHaveRun)
        if isinstance(problem, NeedsUser) or call.row:
            outcome = Outcome.NOT_RUN if is_unsent else Outcome.MAY_HAVE_RUN
        raise
    except approval.InputNeeded as needed:
        outcome = Outcome.WAITING
        return messages.result(call.origin, needed.result)
    except asyncio.CancelledError:
        if outcome is Outcome.FAILED:
            outcome = Outcome.MAY_HAVE_RUN if call.row else Outcome.CANCELLED
        raise
    finally:
        _withdraw_row(client, call)
        client.hub.activity.record_call(*_for_log(client, call), time.monotonic() - call.started, outcome)


async def _check_and_send(client: ConnectionClient, call: Call) -> Message:
    connection, asked = client.connection, None
    _withdraw_row(client, call)  # An earlier try is known not to have run.
    while True:  # Anything may change while the user is asked, so the checks start again after an answer.
        client.hub.registry.follow_config(connection.name)
        _check_usable(client, call)
        account = connection.account

        # Find the tool.
        listed = await _find_tool(client, call)
        tool, policy = listed[call.requested], connection.policy

        # Normalise the call: an answer to Keyspan's own form is not for the server.
        request = call.request
        if (carried := elicitation.result_in(call.origin)) is not None:
            request = request.with_params(requestState=None, inputResponses=None)
        is_decoded = policy.reads_arguments(tool.name)
        arguments: dict[str, object] = decoded_arguments(request) if is_decoded else {**arguments_of(request)}
        layers = policy.kinds.unwrap(tool, arguments, listed)
        call.name = layers[-1].tool.name

        # Fill in the space.
        source = policy.config.provider.spaces
        scoped = [layer for layer in layers if spaces.is_scoped(layer, source)] if source else []
        if source and scoped and (space := await _find_space(client, call)):
            for layer in scoped:
                spaces.fill_in(layer, source, space, account.spaces or ())
            named = spaces.named(layers, source, account.spaces or ())
            call.target = next((each for each in named if each.id != space.id), space)
        if account is not connection.account or policy is not connection.policy:
            continue
        if is_decoded or scoped:  # Written anew, since a server might read a repeated key otherwise.
            request = _with_arguments(request, arguments)

        # Decide.
        decision = _decide(client, call, policy, layers)

        # Approve. A form that was turned down counts even if the tool has been allowed since.
        is_turned_down = carried is not None and not elicitation.allows(carried)
        if decision.rule is Rule.ASK or is_turned_down:
            if not is_decoded:
                arguments |= decoded_arguments(request)
                request = _with_arguments(request, arguments)
            asked = approval.ApprovalRequest(client, call, request, layers, decision)
            call.request = request
            if is_turned_down or not asked.is_approved():
                await asked.ask()
                continue

        # Send.
        call.is_read = decision.kind is Kind.READ
        if not call.is_read:
            await client.upstream.prepare(request)
            call.row = await client.hub.activity.record_sending(*_for_log(client, call))
            if connection.policy is not policy or connection.mistake or connection.pause:
                _withdraw_row(client, call)
                continue
        answer = await client.upstream.request_once(request, tool)
        if asked and answer.needs_input:
            asked.expect_continuation(answer)
        for link in policy.config.provider.links:
            if link.tool == call.name and (card := link_card(connection.name, link, answer)):
                account.links.appendleft(card)
                client.hub.changed()
        return answer


def _check_usable(client: ConnectionClient, call: Call) -> None:
    try:
        client.check_allowed()
    except Refused:
        call.decision = "paused" if client.connection.pause else Reason.ACCESS_OFF
        raise
    client.connection.check_usable()
    assistant, entry = client.assistant, client.connection.config.entry
    if not assistant.is_verified and assistant.pinned_space not in (None, entry.space, *entry.also_spaces):
        what = "This process runs in a sandbox or predates an upgrade, so its --space cannot replace the user's choice."
        raise call.refusal(Reason.ANOTHER_SPACE, what, "After an upgrade, ask the user to restart the assistant.")


def _with_arguments(request: Message, arguments: dict[str, object]) -> Message:
    given = request.params.get("arguments")
    if given and bytes(memoryview(given)[:1]) not in (b"{", b"n"):
        raise not_an_object()
    return request.with_params(arguments=arguments) if arguments else request


def _decide(client: ConnectionClient, call: Call, policy: Policy, layers: list[Invocation]) -> Decision:
    """Return the decision on a call, and note it for the log. Raise if the call is denied."""
    decision = decide(policy, client.caller(call.space), layers, client.connection.account.spaces or ())
    call.rule = str(decision.matched) if decision.matched and decision.reason is Reason.RULE else ""
    if decision.rule is Rule.DENY:
        raise _refusal(client, call, decision)
    if call.must_read and decision.kind is not Kind.READ:
        what = f"{one_line(call.name)} is not known to be read-only, so it did not run."
        raise call.refusal("not a read", what, "Use call_integration_tool.")
    if decision.rule is Rule.ALLOW:
        call.decision = "allowed by rule" if decision.reason is Reason.RULE else decision.reason
    return decision


async def _find_tool(client: ConnectionClient, call: Call) -> dict[str, Tool]:
    """Return the tools, with the one called. A write needs a newer list than a read, and an unknown name a live one."""
    connection, name, now = client.connection, call.requested, time.time()
    try:
        is_live = connection.config.provider.tools.live_list
        saved = await client.lists.current("tools/list", call.request, 0 if is_live else None)
        if saved.checked < now and not (
            (tool := saved.result.tools.get(name)) and connection.policy.kinds.of(tool) is Kind.READ
        ):
            max_age = client.hub.limits.write_list_age if tool else 0
            saved = await client.lists.current("tools/list", call.request, max_age)
    except MayHaveRun as broken:  # That is true of the listing only.
        raise Unavailable(broken.what, "The call did not run. Try again.") from None
    connection.observe(saved.result)
    if not name or name not in saved.result.tools:
        offered = connection.account.offered(saved.result, connection.config, client.caller())
        what = f"The server offers no tool named '{one_line(name)}'.{suggestion(name, (each.name for each in offered))}"
        raise call.refusal("not offered", what, "List the tools again.")
    return saved.result.tools


async def _find_space(client: ConnectionClient, call: Call) -> Space | None:
    """Return the space for a call, listing the spaces if need be. It never differs from what a prompt showed."""
    connection, account, pinned = client.connection, client.connection.account, client.assistant.pinned_space
    if not connection.space(pinned):
        await connection.list_spaces(client.upstream, call.request)
    elif account.spaces is None and not account.cannot_list_spaces:
        try:
            await connection.list_spaces(client.upstream, call.request)
        except Problem:  # The user's id is trusted instead.
            account.cannot_list_spaces = True
    meant_for, call.space = call.space, connection.space(pinned)
    if meant_for and call.space and meant_for.id != call.space.id:
        what = f"The user switched to {call.space.label} while this call waited, so it did not run."
        raise call.refusal(Reason.ANOTHER_SPACE, what, "Repeat it only if it belongs there.")
    return call.space


def _refusal(client: ConnectionClient, call: Call, decision: Decision) -> Refused:
    reason, name, advice = decision.reason, one_line(call.name), "Only they can change that, in Keyspan."
    if reason is Reason.NO_SPACE:
        problem = _no_space(client)
        return call.refusal(reason, problem.what, problem.advice, problem.action)
    if reason is Reason.ANOTHER_SPACE and call.space:
        advice = "This assistant is pinned to that one by --space, so the call cannot run here. Tell the user."
        return call.refusal(reason, spaces.mismatch(decision.other_spaces, call.space), advice)
    if reason is Reason.RULE:
        which = "this call to " if decision.matched and decision.matched.when else ""
        return call.refusal("denied by rule", f"The user's rule denies {which}{name}.", advice)
    what = f"The user lets {client.assistant.name} only read here, and {name} is not known to be read-only."
    return call.refusal(reason, what, advice)


def _no_space(client: ConnectionClient) -> Problem:
    """Return why there is no space to call in, and bring up the picker if a choice there would help."""
    connection, pinned = client.connection, client.assistant.pinned_space
    wanted = pinned or connection.config.entry.space
    cause = f"This account has no space with the id '{one_line(wanted)}'." if wanted else "No space has been chosen."
    what = f"{cause} {spaces.candidates(connection.account.spaces)}"
    _show_space_picker(client)
    if pinned:
        return Problem(what, "Ask the user to correct --space in this assistant's config.")
    return Problem(what, action=connection.config.choose_space)


def _show_space_picker(client: ConnectionClient) -> None:
    if client.connection.account.spaces and not client.assistant.pinned_space:
        client.hub.front_ends.pick_space(client.connection.name)


def _servers_error(rejected: Rejected, call: Call) -> Message:
    """Return the server's own JSON-RPC error. Any other rejection may have come after a write ran."""
    if rejected.answer:
        return rejected.answer.answering(call.request)
    if not call.row:
        raise rejected
    raise Problem(rejected.what, f"{rejected.advice} The call may have run, so check before you repeat it.") from None


async def _explained(client: ConnectionClient, call: Call, failure: Message) -> Message:
    """Add advice to a server's error, if being signed out or the space is to blame."""
    connection, config = client.connection, client.connection.config
    if failure.error is not None and failure.error_code == config.provider.tools.signed_out_error:
        connection.advice = Problem("Signing in lifts the provider's limit.", action=config.sign_in)
        client.hub.changed()
        return results.with_note(failure, f"Keyspan: {connection.advice.for_model}")
    source = config.provider.spaces
    is_ambiguous = source and source.ambiguity and re.search(source.ambiguity, results.for_people(failure)[:4000])
    if not (is_ambiguous or call.space):
        return failure
    with suppress(Problem, TimeoutError):
        await asyncio.wait_for(connection.list_spaces(client.upstream, call.request), _EXPLANATION_SECONDS)
    if not connection.space(client.assistant.pinned_space):
        return results.with_note(failure, f"Keyspan: {_no_space(client).for_model}")
    if not is_ambiguous:
        return failure
    _show_space_picker(client)
    note = f"{spaces.candidates(connection.account.spaces)} Ask the user; do not guess."
    return results.with_note(failure, f"Keyspan: {note}")


def _for_log(client: ConnectionClient, call: Call) -> tuple[str, str, str, str, str]:
    return (
        client.connection.name,
        client.assistant.name,
        call.target.name if call.target else "",
        call.name,
        with_rule(call.decision, call.rule),
    )


def _withdraw_row(client: ConnectionClient, call: Call) -> None:
    if call.row:
        client.hub.activity.withdraw(call.row)
        call.row = None


def _outcome(answer: Message) -> str:
    if answer.error is not None:
        return f"{Outcome.ERROR} {code}" if isinstance(code := answer.error_code, int) else Outcome.ERROR
    return Outcome.TOOL_ERROR if answer.tool_failed else Outcome.OK
