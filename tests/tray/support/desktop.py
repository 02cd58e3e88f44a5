"""A real desktop under Xvfb: a window manager, a session bus, a panel, and a pointer that xdotool moves.

The programs come from the folder $KEYSPAN_TEST_BIN if that is set, so the same tests can try an installed build.
"""

import os
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from subprocess import DEVNULL, PIPE

import pytest

from keyspan.system.programs import executable
from tests.support.programs import needs, running
from tests.support.waiting import wait_until

_SERVICES = Path("/usr/share/dbus-1/services")
_BUS = """<busconfig><type>session</type><listen>unix:path={folder}/bus</listen><servicedir>{folder}</servicedir>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
</busconfig>"""
_XFCE_PANEL = """<channel name="xfce4-panel" version="1.0">
<property name="configver" type="int" value="2"/>
<property name="panels" type="array"><value type="int" value="1"/><property name="panel-1" type="empty">
  <property name="position" type="string" value="p=6;x=0;y=0"/><property name="length" type="uint" value="100"/>
  <property name="position-locked" type="bool" value="true"/><property name="size" type="uint" value="32"/>
  <property name="plugin-ids" type="array"><value type="int" value="1"/></property></property></property>
<property name="plugins" type="empty"><property name="plugin-1" type="string" value="systray"/></property>
</channel>"""
_ICON_POSITION = 14, 16


def program(name):
    folder = os.environ.get("KEYSPAN_TEST_BIN")
    return os.path.join(folder, name) if folder else executable(name)


class Desktop(ExitStack):
    """Starts the desktop on $DISPLAY. It calls `set_variable` to put its session bus in the environment."""

    def __init__(self, set_variable):
        super().__init__()
        self._set_variable = set_variable

    def __enter__(self):
        needs("dbus-daemon", "openbox", "xdotool", "/usr/libexec/at-spi-bus-launcher")
        Accessibility = pytest.importorskip("tests.tray.support.accessibility").Accessibility
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        for service in "org.a11y.Bus.service", "org.xfce.Xfconf.service":  # The bus may start these, and no others.
            (self._folder / service).symlink_to(_SERVICES / service)
        (self._folder / "bus.conf").write_text(_BUS.format(folder=self._folder))
        self.bus = f"unix:path={self._folder}/bus"
        self._set_variable("DBUS_SESSION_BUS_ADDRESS", self.bus)
        self._set_variable("XDG_RUNTIME_DIR", str(self._folder))
        self._set_variable("QT_LINUX_ACCESSIBILITY_ALWAYS_ON", "1")
        self._set_variable("QT_QPA_PLATFORM", "xcb")
        bus = self.start("dbus-daemon", f"--config-file={self._folder}/bus.conf", "--print-address", stdout=PIPE)
        assert bus.stdout.readline(), "dbus-daemon did not start"
        ready = self._folder / "openbox-is-ready"
        self.start("openbox", "--startup", f"touch {ready}")
        wait_until(ready.exists, "openbox")
        self._screen = Accessibility(self.bus)
        self.callback(self._screen.close)
        return self

    def start(self, name, *arguments, stdout=DEVNULL, stderr=DEVNULL):
        return self.enter_context(running([needs(name), *arguments], stdout=stdout, stderr=stderr))

    def start_panel(self, name):
        """Start trayer, which embeds the app's icon, or xfce4-panel, a StatusNotifier host that draws it itself."""
        if name == "trayer":
            self.start(name, "--edge", "top", "--align", "left", "--height", "32")
        else:
            settings = Path.home() / ".config/xfce4/xfconf/xfce-perchannel-xml/xfce4-panel.xml"
            settings.parent.mkdir(parents=True)
            settings.write_text(_XFCE_PANEL)
            self.start(name, "--sm-client-disable")
            wait_until(lambda: self.has_bus_name("org.kde.StatusNotifierWatcher"), "the panel's tray")
        wait_until(lambda: self.xdotool("search", "--onlyvisible", "--class", name, check=False), "the panel")

    def has_bus_name(self, name):
        call = "org.freedesktop.DBus.NameHasOwner", f"string:{name}"
        command = [needs("dbus-send"), "--print-reply", "--dest=org.freedesktop.DBus", "/", *call]
        return "true" in subprocess.run(command, capture_output=True, text=True).stdout

    def launch(self, *arguments):
        """Start the tray app. The test fails if it prints a traceback."""
        log = self.enter_context((self._folder / f"{uuid.uuid4()}.log").open("w+"))
        self.callback(_assert_no_traceback, log)
        return self.start(program("keyspan-tray"), *arguments, stderr=log)

    def names(self):
        """Return the accessible name of everything on the screen."""
        return [control.name for control in self._screen.showing()]

    def find(self, name):
        """Wait for the topmost enabled control of that name to stand still. A * stands for any text."""
        seen = []

        def settled():
            found = [one for one in self._screen.showing() if fnmatchcase(one.name, name) and one.enabled]
            seen.append(found[-1] if found else None)
            return seen[-2:] == [seen[-1]] * 2 and seen[-1]

        try:
            return wait_until(settled, repr(name))
        except AssertionError as error:
            raise AssertionError(f"{error} among {self.names()}") from None

    def click(self, name):
        self.click_at(*self.find(name).center)

    def click_at(self, x, y, button=1):
        self.xdotool("mousemove", x - 1, y, "mousemove", x, y, "click", button)

    def open_menu(self):
        """Nothing tells when the icon has arrived in the panel, so click until the menu is there."""

        def opens():
            self.click_at(*_ICON_POSITION, button=3)
            try:
                return wait_until(lambda: "Open Keyspan" in self.names(), timeout=2)
            except AssertionError:
                self.xdotool("key", "Escape")

        wait_until(opens, "the tray's menu")

    def click_icon(self):
        self.click_at(*_ICON_POSITION)

    def shows_window(self):
        return "Sections" in self.names()

    def find_window(self, title):
        """Wait for a visible window with that title, and return its id."""
        pattern = "^" + title.replace("?", "[?]").replace("—", ".*") + "$"
        return wait_until(
            lambda: self.xdotool("search", "--onlyvisible", "--name", pattern, check=False), title
        ).strip()

    def active_window(self):
        """Return the title of the window that has the keyboard."""
        return self.xdotool("getactivewindow", "getwindowname", check=False).strip()

    def activate(self, title):
        """Have the window manager give a window the keyboard, with no click."""
        self.xdotool("windowactivate", self.find_window(title))
        wait_until(lambda: self.active_window() == title, f"{title} to get the keyboard")

    def close_window(self):
        """openbox now and then misses a shortcut, so press it until the window has gone."""

        def has_focus():
            return self.active_window() == "Keyspan"

        def closes():
            self.xdotool("key", "alt+F4")
            with suppress(AssertionError):
                return wait_until(lambda: not has_focus(), timeout=2)

        wait_until(has_focus, "the window to get the keyboard")
        wait_until(closes, "the window to close")

    def xdotool(self, *arguments, check=True):
        return subprocess.run(["xdotool", *map(str, arguments)], capture_output=True, text=True, check=check).stdout

    def screenshot(self, path):
        subprocess.run([needs("import"), "-window", "root", path], check=True)


def _assert_no_traceback(log):
    log.seek(0)
    output = log.read()
    assert "Traceback" not in output, output
