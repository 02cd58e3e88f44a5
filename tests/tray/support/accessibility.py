"""Finds what is on the screen as a screen reader does, over AT-SPI. So it works on any build, and on the panel."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from jeepney import DBusAddress, DBusErrorResponse, HeaderFields, MatchRule, Properties, message_bus, new_method_call
from jeepney.io.blocking import open_dbus_connection
from jeepney.wrappers import unwrap_msg

_ROOT = "org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root"
_ENABLED, _SHOWING = 1 << 8, 1 << 25


@dataclass
class Control:
    name: str
    enabled: bool
    center: tuple[int, int]


class Accessibility:
    def __init__(self, session_bus):
        with open_dbus_connection(session_bus) as session:
            launcher = DBusAddress("/org/a11y/bus", "org.a11y.Bus", "org.a11y.Bus")
            [address] = unwrap_msg(session.send_and_get_reply(new_method_call(launcher, "GetAddress")))
        self._bus = open_dbus_connection(address)
        # Pop-up menus are not in the tree; they are only announced.
        appearing = MatchRule(type="signal", member="StateChanged")
        appearing.add_arg_condition(0, "showing")
        self._announced = self._bus.filter(appearing, queue=deque()).queue
        self._bus.send_and_get_reply(message_bus.AddMatch(appearing))
        registry = _address((_ROOT[0], "/org/a11y/atspi/registry"), "Registry")
        self._bus.send_and_get_reply(new_method_call(registry, "RegisterEvent", "s", ("object:state-changed",)))
        self._menus = {}

    def close(self):
        self._bus.close()

    def showing(self):
        """Return every named control that is on the screen."""
        windows = [window for program in self._children(_ROOT) for window in self._children(program)]
        while self._announced:
            fields = self._announced.popleft().header.fields
            node = fields[HeaderFields.sender], fields[HeaderFields.path]
            with suppress(DBusErrorResponse):
                if "menu" in self._call(node, "Accessible", "GetRoleName"):
                    self._menus[node] = None
        return list(self._walk([*windows, *self._menus], set()))

    def _walk(self, nodes, seen):
        for node in nodes:
            if node in seen:
                continue
            seen.add(node)
            with suppress(DBusErrorResponse):  # It went away meanwhile.
                [states, _] = self._call(node, "Accessible", "GetState")
                if states & _SHOWING:
                    _, name = self._send(Properties(_address(node, "Accessible")).get("Name"))
                    if name := name.replace("\N{ZERO WIDTH SPACE}", ""):
                        x, y, width, height = self._call(node, "Component", "GetExtents", "u", (0,))
                        yield Control(name, bool(states & _ENABLED), (x + width // 2, y + height // 2))
                    yield from self._walk(self._children(node), seen)

    def _children(self, node):
        with suppress(DBusErrorResponse):
            return [child for child in self._call(node, "Accessible", "GetChildren") if child[0]]
        return []

    def _call(self, node, interface, method, *arguments):
        return self._send(new_method_call(_address(node, interface), method, *arguments))

    def _send(self, message):
        return unwrap_msg(self._bus.send_and_get_reply(message, timeout=30))[0]


def _address(node, interface):
    owner, path = node
    return DBusAddress(path, owner, f"org.a11y.atspi.{interface}")
