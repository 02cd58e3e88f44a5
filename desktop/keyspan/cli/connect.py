"""`keyspan add` and `keyspan connect`: saving a connection, and signing in to it."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from keyspan.cli.completion import provider_ids, space_ids, targets
from keyspan.cli.review import offer_review
from keyspan.cli.session import HubSession, TypedLine, ask
from keyspan.cli.terminal import at_terminal, json_option, prompt, read_secret, say, show_json, warn
from keyspan.errors import Problem
from keyspan.ipc.requests import Add, ChooseSpace, ConfirmAccount, Connect, FindSpace, PasteRedirect
from keyspan.ipc.views import ConnectionView, Phase, Progress, SignIn, State
from keyspan.model import DEFAULT_REDIRECT_URI, AuthMethod, Options, Secrets
from keyspan.system.browser import can_open_browser
from keyspan.text import one_line

NEVER_AN_ARGUMENT = "A secret is never an argument: Keyspan asks for it unseen, or reads one line from stdin."

_SECRET_FLAGS = ("api_key", "client_secret", "headers")
_OPTIONS = (
    click.option("--name", help="What to call the connection. A new name adds another account."),
    click.option("--provider", metavar="ID", shell_complete=provider_ids, help="Use this catalog entry for the URL."),
    click.option("--scope", "scopes", metavar="SCOPE", multiple=True, help="Ask for this scope. Repeatable."),
    click.option("--api-key", is_flag=True, help="Read a key, and sign in with it."),
    click.option("--header", "headers", metavar="NAME", multiple=True, help="Read a secret header. Repeatable."),
    click.option("--oauth", is_flag=True, help="Sign in with OAuth, even beside --header."),
    click.option("--client-id", metavar="ID", help="A client that you registered with the provider."),
    click.option("--client-secret", is_flag=True, help="Read that client's secret."),
    click.option("--redirect-uri", metavar="URI", help=f"That client's. Default: {DEFAULT_REDIRECT_URI}"),
    click.option("--client-metadata-url", metavar="URL", help="A client ID metadata document."),
    click.option("--client-credentials", is_flag=True, help="Sign in as the client, with no user."),
    click.option(
        "--private-key",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="That client's PEM key. Implies --client-credentials, unless you give --oauth.",
    ),
    click.option("--resource", metavar="URI", help="Send this `resource` in place of the server's own."),
    click.option("--no-resource", is_flag=True, help="Send no `resource`."),
    click.option("--issuer", metavar="URL", help="Sign in at this authorization server."),
    click.option("--authorize-param", "params", metavar="NAME=VALUE", multiple=True, help="Add to the sign-in link."),
)
_LABELS = {
    Phase.PREPARING: "Finding out how to sign in",
    Phase.WAITING: "Waiting for you to sign in (Ctrl-C cancels)",
    Phase.VERIFYING: "Checking the sign-in",
    Phase.CONFIRMING: "Checking the sign-in",
}


def _connection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command. It must allow extra arguments, or click would echo a secret typed as one."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command(context_settings={"allow_extra_args": True})
@click.argument("target", metavar="URL|PROVIDER", shell_complete=targets)
@_connection_options
def add(target: str, **given: Any) -> None:
    """Save a connection, without signing in."""
    connection = ask(Add(target, *_read_options(given)))
    say(f"Saved {connection.name} ({connection.url}).")
    if connection.state in (State.PAUSED, State.MISCONFIGURED):
        warn(connection.detail)
    elif connection.state != State.CONNECTED:
        say(f"Sign in with: keyspan connect {connection.name}")


@click.command(context_settings={"allow_extra_args": True})
@click.argument("target", metavar="NAME|URL|PROVIDER", shell_complete=targets)
@_connection_options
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
    request = Connect(target, *_read_options(given), space, not no_browser and can_open_browser(), device)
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
        offer_review(session, connection, can_ask=at_terminal() and not as_json)
    if as_json:
        show_json(connection)
    elif not (connection.assistants or connection.last_used):
        say(f"Add it to an assistant with: keyspan install ASSISTANT {connection.name}")


def _read_options(given: dict[str, Any]) -> tuple[Options, Secrets]:
    """Check the options and read their secrets, in this order: the key, each header, the client's secret."""
    _check_usage(given)
    options = Options(
        name=given["name"],
        provider=given["provider"],
        way=_auth_method(given),
        scopes=[scope for typed in given["scopes"] for scope in typed.split()] or None,
        client_id=given["client_id"],
        redirect_uri=given["redirect_uri"],
        client_metadata_url=given["client_metadata_url"],
        resource="" if given["no_resource"] else given["resource"],
        issuer=given["issuer"],
        authorize_params=dict(pair.split("=", 1) for pair in given["params"]) or None,
    )
    return options, Secrets(
        private_key=_read_private_key(given["private_key"]) if given["private_key"] else None,
        api_key=read_secret("The API key") if given["api_key"] else None,
        headers={name: read_secret(f"The value of {name}") for name in given["headers"]},
        client_secret=read_secret("The client secret") if given["client_secret"] else None,
    )


def _auth_method(given: dict[str, Any]) -> AuthMethod | None:
    if given["oauth"]:
        return AuthMethod.OAUTH
    return AuthMethod.CLIENT_CREDENTIALS if given["client_credentials"] or given["private_key"] else None


def _check_usage(given: dict[str, Any]) -> None:
    if click.get_current_context().args:
        hint = NEVER_AN_ARGUMENT if any(map(given.get, _SECRET_FLAGS)) else "To name the connection, use --name."
        raise click.UsageError(f"There is an argument too many. {hint}")
    if any(re.search(r"[:=\s]", name) for name in given["headers"]):
        raise click.UsageError(f"--header takes only the header's name. {NEVER_AN_ARGUMENT}")
    if sum(given[flag] for flag in ("api_key", "oauth", "client_credentials")) > 1:
        raise click.UsageError("Choose one of --api-key, --oauth and --client-credentials.")
    if given["api_key"] and given["private_key"]:
        raise click.UsageError("Choose one of --api-key and --private-key.")
    if given["no_resource"] and given["resource"]:
        raise click.UsageError("Choose one of --resource and --no-resource.")
    if any(pair.find("=") < 1 for pair in given["params"]):
        raise click.UsageError("--authorize-param takes NAME=VALUE, such as prompt=consent.")


def _read_private_key(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise Problem(f"Cannot read {path}: {error.strerror}.", "Give --private-key the path of a PEM file.") from None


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
