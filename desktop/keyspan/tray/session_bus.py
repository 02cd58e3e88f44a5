# mypy: disable-error-code="import-untyped"
"""What Qt does not do for us on a Linux desktop. Elsewhere, and with no session bus, the answer is always no."""

import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from keyspan.system.files import RESOURCES

_SECONDS = 5

if sys.platform == "linux":
    from jeepney import DBusAddress, DBusErrorResponse, HeaderFields, MatchRule, message_bus, new_method_call
    from jeepney.io.blocking import open_dbus_connection
    from jeepney.wrappers import unwrap_msg

    _NOTIFICATIONS = "org.freedesktop.Notifications"
    _NO_ANSWER = (OSError, KeyError, RuntimeError, DBusErrorResponse)  # Jeepney's ways to say that there is no bus.

    def panel_draws_menu() -> bool:
        """Whether the tray is a StatusNotifier host, as on KDE and Ubuntu."""
        with suppress(*_NO_ANSWER), open_dbus_connection() as bus:
            return bool(_ask(bus, message_bus.NameHasOwner("org.kde.StatusNotifierWatcher")))
        return False

    def notify(title: str, body: str, clicked: Callable[[], object]) -> bool:
        """Return whether it was shown, once it has gone. Qt's own can be clicked only if it is marked critical."""
        server = DBusAddress("/org/freedesktop/Notifications", _NOTIFICATIONS, _NOTIFICATIONS)
        rule = MatchRule(type="signal", interface=_NOTIFICATIONS)
        icon = str(RESOURCES / "icons" / "keyspan.svg")
        fields = "Keyspan", 0, icon, title, body, ["default", "Open"], {"desktop-entry": ("s", "keyspan")}, -1
        shown = None
        with suppress(*_NO_ANSWER), open_dbus_connection() as bus, bus.filter(rule, queue=deque()) as signals:
            _ask(bus, message_bus.AddMatch(rule))
            shown = _ask(bus, new_method_call(server, "Notify", "susssasa{sv}i", fields))
            while True:
                signal = bus.recv_until_filtered(signals)
                match signal.header.fields[HeaderFields.member], signal.body[0] == shown:
                    case "ActionInvoked", True:
                        clicked()
                    case "NotificationClosed", True:
                        break
        return shown is not None

    def _ask(bus: Any, question: Any) -> Any:
        return next(iter(unwrap_msg(bus.send_and_get_reply(question, timeout=_SECONDS))), None)

else:

    def panel_draws_menu() -> bool:
        return False

    def notify(title: str, body: str, clicked: Callable[[], object]) -> bool:
        return False
