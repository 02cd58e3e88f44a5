import subprocess

import pytest

from tests.support.programs import needs
from tests.support.waiting import wait_until


@pytest.mark.parametrize(("theme", "shades"), [("Adwaita", range(200, 256)), ("Adwaita:dark", range(20, 90))])
def test_the_window_follows_a_gtk_desktops_theme(keyspan, desktop, monkeypatch, theme, shades):
    monkeypatch.setenv("XDG_CURRENT_DESKTOP", "XFCE")
    monkeypatch.setenv("GTK_THEME", theme)
    desktop.launch()
    desktop.find("Connect a service…")
    [window] = wait_until(
        lambda: desktop.xdotool("search", "--onlyvisible", "--name", "^Keyspan$", check=False).split()
    )
    mean_shade = [needs("import"), "-window", window, "-format", "%[fx:int(255 * mean)]", "info:"]
    wait_until(lambda: int(subprocess.check_output(mean_shade)) in shades, "the window to be drawn in that theme")
