# mypy: disable-error-code="import-untyped"
"""The D-Bus calls that Qt does not make for us. Off Linux, or with no session bus, each returns False."""

import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from keyspan.system.files import RESOURCES

_TIMEOUT_SECONDS = 5

if sys.platform == "linux":
    from jeepney import DBusAddress, DBusErrorResponse, HeaderFields, MatchRule, message_bus, new_method_call
    from jeepney.io.blocking import open_dbus_connection
    from jeepney.wrappers import unwrap_msg

    _NOTIFICATIONS = "org.freedesktop.Notifications"
    _BUS_ERRORS = (OSError, KeyError, RuntimeError, DBusErrorResponse)  # What jeepney raises if there is no bus.

    def panel_draws_menu() -> bool:
        """Whether the tray is a StatusNotifier host, as on KDE and Ubuntu."""
        with suppress(*_BUS_ERRORS), open_dbus_connection() as bus:
            return bool(_call(bus, message_bus.NameHasOwner("org.kde.StatusNotifierWatcher")))
        return False

    def notify(title: str, body: str, on_click: Callable[[], object]) -> bool:
        """Show a notification, block until it closes, and return whether it was shown.

        This replaces QSystemTrayIcon.showMessage, whose notifications can be clicked only if they are critical.
        """
        server = DBusAddress("/org/freedesktop/Notifications", _NOTIFICATIONS, _NOTIFICATIONS)
        rule = MatchRule(type="signal", interface=_NOTIFICATIONS)
        icon = str(RESOURCES / "icons" / "keyspan.svg")
        fields = "Keyspan", 0, icon, title, body, ["default", "Open"], {"desktop-entry": ("s", "keyspan")}, -1
        notification_id = None
        with suppress(*_BUS_ERRORS), open_dbus_connection() as bus, bus.filter(rule, queue=deque()) as signals:
            _call(bus, message_bus.AddMatch(rule))
            notification_id = _call(bus, new_method_call(server, "Notify", "susssasa{sv}i", fields))
            while True:
                signal = bus.recv_until_filtered(signals)
                match signal.header.fields[HeaderFields.member], signal.body[0] == notification_id:
                    case "ActionInvoked", True:
                        on_click()
                    case "NotificationClosed", True:
                        break
        return notification_id is not None

    def _call(bus: Any, message: Any) -> Any:
        return next(iter(unwrap_msg(bus.send_and_get_reply(message, timeout=_TIMEOUT_SECONDS))), None)

else:

    def panel_draws_menu() -> bool:
        """Return False: only Linux has StatusNotifier hosts."""
        return False

    def notify(title: str, body: str, on_click: Callable[[], object]) -> bool:
        """Return False, which leaves the notification to Qt."""
        return False
