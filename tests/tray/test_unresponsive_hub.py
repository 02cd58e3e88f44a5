import psutil

from keyspan.tray.widgets.icons import IconState
from tests.support.installation import has_ended


def test_a_hub_that_is_not_responding_is_shown_and_can_be_restarted(keyspan, app, icon, user):
    user.sees("Connect a service…")
    psutil.Process(pid := keyspan.hub_pid()).suspend()
    app.hub.refresh()
    user.sees("Keyspan's hub is not responding.")
    assert icon.state is IconState.STOPPED
    user.click("Restart Keyspan")
    user.wait(lambda: has_ended(pid), "the old hub to end")
    user.wait(lambda: app.hub.attached and keyspan.hub_pid(), "a new hub")
    assert icon.state is IconState.NORMAL
