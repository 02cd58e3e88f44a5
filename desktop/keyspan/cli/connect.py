"""`keyspan add` and `keyspan connect`: saving a connection, and signing in to it."""

import time
from typing import Any

import click

from keyspan.cli.completion import space_ids, targets
from keyspan.cli.options import connection_options, read_options
from keyspan.cli.session import HubSession, TypedLine, ask
from keyspan.cli.terminal import at_terminal, json_option, prompt, say, show_json, warn
from keyspan.errors import Problem
from keyspan.ipc.requests import Add, ChooseSpace, ConfirmAccount, Connect, FindSpace, PasteRedirect
from keyspan.ipc.views import ConnectionView, Phase, Progress, SignIn, State
from keyspan.model import AuthMethod
from keyspan.system.browser import can_open_browser
from keyspan.text import one_line

_LABELS = {
    Phase.PREPARING: "Finding out how to sign in",
    Phase.WAITING: "Waiting for you to sign in (Ctrl-C cancels)",
    Phase.VERIFYING: "Checking the sign-in",
    Phase.CONFIRMING: "Checking the sign-in",
}


@click.command(context_settings={"allow_extra_args": True})
@click.argument("target", metavar="URL|PROVIDER", shell_complete=targets)
@connection_options
def add(target: str, **given: Any) -> None:
    """Save a connection, without signing in."""
    connection = ask(Add(target, *read_options(given)))
    say(f"Saved {connection.name} ({connection.url}).")
    if connection.state != State.CONNECTED:
        say(f"Sign in with: keyspan connect {connection.name}")


@click.command(context_settings={"allow_extra_args": True})
@click.argument("target", metavar="NAME|URL|PROVIDER", shell_complete=targets)
@connection_options
@click.option("--space", metavar="ID", shell_complete=space_ids, help="Choose this space.")
@click.option("--no-browser", is_flag=True, help="Print the link, and accept the pasted redirect URL.")
@click.option("--device", is_flag=True, help="Sign in by typing a code on another device.")
@click.option("--switch-account", is_flag=True, help="Accept another account than before, without asking.")
@json_option
def connect(
    target: str, space: str | None, no_browser: bool, device: bool, switch_account: bool, as_json: bool, **given: Any
) -> None:
    """Sign in, check that it works, and pick a space.

    A new URL or provider is added first.
    """
    request = Connect(target, *read_options(given), space, not no_browser and can_open_browser(), device)
    if device and request.options.way is AuthMethod.CLIENT_CREDENTIALS:
        raise click.UsageError("--device signs a user in. Drop --client-credentials, or add --oauth to --private-key.")
    with HubSession() as session:
        connection = _SignInFlow(session, request, switch_account).run()
        account = f" as {one_line(connection.account)}" if connection.account else ""
        say(f"Connected to {connection.name}{account}.", "green")
        if connection.scopes:
            say(f"Scopes: {one_line(' '.join(scope.name for scope in connection.scopes), 1000)}")
        if connection.state == State.NEEDS_SPACE:
            connection = _pick_space(session, connection)
        elif connection.detail:
            warn(connection.detail)
    if connection.space:
        say(f"Space: {one_line(connection.space.name)}")
    if as_json:
        show_json(connection)
    elif not (connection.assistants or connection.last_used):
        say(f"Add it to an assistant with: keyspan install ASSISTANT {connection.name}")


class _SignInFlow:
    """Shows each step of one sign-in, and passes the user's answers to the hub."""

    def __init__(self, session: HubSession, request: Connect, switch_account: bool) -> None:
        self._session = session
        self._request = request
        self._switch_account = switch_account
        self._name = ""
        self._step = SignIn(phase=Phase.PREPARING)
        self._prompting = False

    def run(self) -> ConnectionView:
        """Sign in, and return the connection."""
        reply = self._session.submit(self._request)
        while (received := self._session.next("" if self._prompting else _LABELS[self._step.phase])) is not reply:
            if isinstance(received, Progress) and received.sign_in != self._step:
                self._end_prompt()
                self._handle_progress(received)
            elif isinstance(received, TypedLine):
                self._prompting = False
                self._handle_line(received.line)
        self._end_prompt()
        return reply.result()

    def _handle_progress(self, progress: Progress) -> None:
        before, step = self._step, progress.sign_in
        self._name, self._step = progress.connection, step
        if step.redirect_uri and step.redirect_uri != before.redirect_uri:
            say(f"Your client must be registered with this redirect URI: {one_line(step.redirect_uri, 1000)}")
        if step.phase == Phase.WAITING:
            self._show_link(step)
        elif step.phase == Phase.CONFIRMING:
            self._confirm_account(step)

    def _show_link(self, step: SignIn) -> None:
        within = f" within {max(round((step.deadline - time.time()) / 60), 1)} min" if step.deadline else ""
        if step.user_code:
            say(f"On any device, open this link{within}:\n{step.url}\nThen enter this code:", end=" ")
            say(one_line(step.user_code), bold=True)
        elif self._request.browser:
            say(f"Sign in with your browser{within}. If no tab opens, use this link:\n{step.url}")
        else:
            say(f"Open this link in a browser{within}:\n{step.url}")
            say("A browser on another machine ends on a page that cannot load. Paste that page's address here.")
            self._ask_user("Address:")

    def _confirm_account(self, step: SignIn) -> None:
        old, new = one_line(step.old_account), one_line(step.new_account)
        warn(f"{self._name} was signed in as {old}, and this sign-in is {new}. To keep both, use --name.")
        if at_terminal() and not self._switch_account:
            self._ask_user(f"Switch to {new}? [y/N]")
            return
        if not self._switch_account:
            say("To switch, run this again with --switch-account.")
        self._session.client.ask(ConfirmAccount(self._name, self._switch_account))

    def _handle_line(self, line: str | None) -> None:
        if self._step.phase == Phase.CONFIRMING and at_terminal():
            self._session.client.ask(ConfirmAccount(self._name, (line or "").lower() in ("y", "yes")))
        elif self._step.phase == Phase.WAITING and line is not None:  # With no more input, the callback may still come.
            try:
                if line:
                    self._session.client.ask(PasteRedirect(self._name, line))
                    return
            except Problem as problem:
                warn(str(problem))
            self._ask_user("Address:")

    def _ask_user(self, question: str) -> None:
        if at_terminal():
            prompt(question)
            self._prompting = True
        self._session.request_line()

    def _end_prompt(self) -> None:
        if self._prompting:
            say()
        self._prompting = False


def _pick_space(session: HubSession, connection: ConnectionView) -> ConnectionView:
    """Ask which space to use. With no terminal or no answer, the sign-in is kept and no space is chosen."""
    numbered = {str(number): space for number, space in enumerate(connection.spaces, 1)}
    say("Spaces:" if numbered else connection.detail)
    for number, space in numbered.items():
        say(f"{number:>3}. {one_line(space.name)} ({one_line(space.id)})")
    while numbered and at_terminal() and (typed := session.ask_user("Which space? (number, name or id)")) is not None:
        try:  # A number in the list comes first, since ids can be numbers too.
            chosen = numbered[typed].id if typed in numbered else session.client.ask(FindSpace(connection.name, typed))
        except Problem as problem:
            say(f"{problem.what if typed else ''} Type a number from 1 to {len(numbered)}.".strip())
        else:
            return session.ask(ChooseSpace(connection.name, chosen), "Choosing the space")
    warn(f"No space is chosen yet. Choose one with: keyspan space {connection.name} ID")
    return connection
