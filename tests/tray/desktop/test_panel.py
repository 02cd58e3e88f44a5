"""The menu and notifications, as a real panel and notification server show them."""

import pytest
from starlette.responses import Response

from keyspan.demo.store import Account
from keyspan.ipc.requests import Add
from keyspan.model import Options
from tests.support.waiting import wait_until

SPACES = {"a": "R&D & <b>sales</b>", "b": "Other"}


@pytest.mark.parametrize("panel", ["trayer", "xfce4-panel"])
def test_the_menu_shows_a_spaces_name_as_it_is(keyspan, providers, desktop, panel):
    provider = providers(accounts=[Account(id="you", email="you@example.com", spaces=SPACES)])
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider, space="b")
    desktop.start_panel(panel)
    desktop.launch("--background")
    desktop.open_menu()
    desktop.click("demo — Connected to Other")
    desktop.click(SPACES["a"])
    wait_until(lambda: keyspan.connection().space.id == "a")


def test_clicking_a_real_notification_leads_to_the_connection(keyspan, demo, desktop):
    keyspan.ask(Add(demo.origin + "/other", Options(name="another")))
    desktop.start_panel("xfce4-panel")
    settings = keyspan.folder / "dunstrc"
    settings.write_text("[global]\nmouse_left_click = do_action\n")
    desktop.start("dunst", "-config", settings)
    wait_until(lambda: desktop.has_bus_name("org.freedesktop.Notifications"))
    desktop.launch("--background")
    demo.fail("/mcp", Response(status_code=401))
    demo.fail("refresh_token", Response('{"error": "invalid_grant"}', 400, media_type="application/json"))
    keyspan.run("tools", "demo", code=None)
    popup = wait_until(lambda: desktop.xdotool("search", "--onlyvisible", "--class", "dunst", check=False))
    desktop.xdotool("mousemove", "--window", popup.strip(), 60, 20, "click", 1)
    desktop.find("Sign in again to keep using it.")
