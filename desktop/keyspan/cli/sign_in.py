"""`keyspan connect`: a sign-in, followed step by step."""

import time
from typing import Any

import click

from keyspan.cli.completion import space_ids, targets
from keyspan.cli.dialogue import Dialogue, Typed
from keyspan.cli.keyboard import at_terminal, prompt
from keyspan.cli.options import connection_options, read_options
from keyspan.cli.output import json_option, say, show_json, warn
from keyspan.cli.spaces import pick_space
from keyspan.errors import Problem
from keyspan.ipc.requests import ConfirmAccount, Connect, PasteRedirect
from keyspan.ipc.views import ConnectionView, Phase, Progress, SignIn, State
from keyspan.model import AuthMethod
from keyspan.system.browser import can_open_browser
from keyspan.text import one_line

_DOING = {
    Phase.PREPARING: "Finding out how to sign in",
    Phase.WAITING: "Waiting for you to sign in (Ctrl-C cancels)",
    Phase.VERIFYING: "Checking the sign-in",
    Phase.CONFIRMING: "Checking the sign-in",
}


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
        raise click.UsageError(
            "--device signs a user in. Leave out --client-credentials; add --oauth to a --private-key."
        )
    with Dialogue() as dialogue:
        connection = _Attempt(dialogue, request, switch_account).run()
        account = f" as {one_line(connection.account)}" if connection.account else ""
        say(f"Connected to {connection.name}{account}.", "green")
        if connection.scopes:
            say(f"Scopes: {one_line(' '.join(scope.name for scope in connection.scopes), 1000)}")
        if connection.state == State.NEEDS_SPACE:
            connection = pick_space(dialogue, connection)
        elif connection.detail:
            warn(connection.detail)
    if connection.space:
        say(f"Space: {one_line(connection.space.name)}")
    if as_json:
        show_json(connection)
    elif not (connection.assistants or connection.last_used):
        say(f"Add it to an assistant with: keyspan install ASSISTANT {connection.name}")


class _Attempt:
    def __init__(self, dialogue: Dialogue, request: Connect, switch_account: bool) -> None:
        self._dialogue = dialogue
        self._request = request
        self._switch_account = switch_account
        self._name = ""
        self._step = SignIn(phase=Phase.PREPARING)
        self._prompting = False

    def run(self) -> ConnectionView:
        reply = self._dialogue.submit(self._request)
        while (happening := self._dialogue.next("" if self._prompting else _DOING[self._step.phase])) is not reply:
            if isinstance(happening, Progress) and happening.sign_in != self._step:
                self._end_prompt()
                self._advance(happening)
            elif isinstance(happening, Typed):
                self._prompting = False
                self._take(happening.line)
        self._end_prompt()
        return reply.result()

    def _advance(self, progress: Progress) -> None:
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
            self._listen("Address:")

    def _confirm_account(self, step: SignIn) -> None:
        old, new = one_line(step.old_account), one_line(step.new_account)
        warn(f"{self._name} was signed in as {old}, and this sign-in is {new}. To keep both, use --name.")
        if at_terminal() and not self._switch_account:
            self._listen(f"Switch to {new}? [y/N]")
            return
        if not self._switch_account:
            say("To switch, run this again with --switch-account.")
        self._dialogue.hub.ask(ConfirmAccount(self._name, self._switch_account))

    def _take(self, line: str | None) -> None:
        if self._step.phase == Phase.CONFIRMING and at_terminal():
            self._dialogue.hub.ask(ConfirmAccount(self._name, (line or "").lower() in ("y", "yes")))
        elif self._step.phase == Phase.WAITING and line is not None:  # With no more input, the callback may still come.
            try:
                if line:
                    self._dialogue.hub.ask(PasteRedirect(self._name, line))
                    return
            except Problem as problem:
                warn(str(problem))
            self._listen("Address:")

    def _listen(self, question: str) -> None:
        if at_terminal():
            prompt(question)
            self._prompting = True
        self._dialogue.listen()

    def _end_prompt(self) -> None:
        if self._prompting:
            say()
        self._prompting = False
