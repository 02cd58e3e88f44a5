"""Shows a sign-in that is under way, whether the user or an assistant started it."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from keyspan.ipc.requests import ConfirmAccount
from keyspan.ipc.views import Phase, SignIn
from keyspan.tray.kit.controls import Button, MainButton, copy_button
from keyspan.tray.kit.labels import Countdown, Text, heading
from keyspan.tray.kit.layout import STRETCH, column, panel, row
from keyspan.tray.link import HubLink

_HEADINGS = {
    Phase.PREPARING: "Contacting the server…",
    Phase.WAITING: "Continue in your browser",
    Phase.VERIFYING: "Checking that it works…",
    Phase.CONFIRMING: "That is a different account",
}


class SignInProgress(QWidget):
    def __init__(self, hub: HubLink, open_link: Callable[[str], object]) -> None:
        super().__init__()
        self._hub = hub
        self._connection, self._url = "", ""
        self._heading, self._words, self._code = heading(), Text(), Text(scale=1.8, bold=True)
        self._countdown = Countdown(lambda left: f"The link works for another {left}.")
        self._link = panel(
            row(
                Button("Open again", lambda: open_link(self._url)), copy_button("Copy link", lambda: self._url), STRETCH
            )
        )
        keep, switch = partial(self._confirm, False), partial(self._confirm, True)
        self._question = panel(row(MainButton("Keep the old account", keep), Button("Switch", switch), STRETCH))
        self.setLayout(column(self._heading, self._words, self._code, self._countdown, self._link, self._question))

    def draw(self, connection: str, sign_in: SignIn) -> None:
        self._connection, self._url = connection, sign_in.url
        waiting = sign_in.phase is Phase.WAITING
        self._heading.setText(_HEADINGS[sign_in.phase])
        self._words.say(" ".join(filter(None, (sign_in.reason, _instruction(sign_in)))))
        self._code.say(sign_in.user_code if waiting else "")
        self._countdown.run_until(sign_in.deadline if waiting else None)
        self._link.setVisible(waiting)
        self._question.setVisible(sign_in.phase is Phase.CONFIRMING)

    def _confirm(self, accept: bool) -> None:
        self._hub.ask(self, ConfirmAccount(self._connection, accept))


def _instruction(sign_in: SignIn) -> str:
    if sign_in.phase is Phase.CONFIRMING:
        return (
            f"You signed in as {sign_in.new_account}, but this connection belongs to {sign_in.old_account}. "
            "Switching forgets its space and what you have allowed."
        )
    if sign_in.phase is not Phase.WAITING:
        return ""
    if sign_in.user_code:
        return "Enter this code on the page that opens."
    return "Sign in on the page that opened, and allow access. Keyspan carries on by itself."
