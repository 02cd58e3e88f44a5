"""Weeks of use on a simulated clock, which the provider shares."""

import time
from contextlib import suppress
from itertools import pairwise

import pytest
import time_machine

from keyspan.errors import Unavailable
from keyspan.hub.control.tools import own_client
from keyspan.ipc.views import State
from tests.auth.faults import MAINTENANCE, lose_request
from tests.providers.bucky import Bucky
from tests.providers.busabase import Busabase
from tests.providers.hosted import DAY

HOUR = 3600


class Clock:
    def __init__(self, traveller, direct):
        self.started = time.time()
        self._traveller = traveller
        self._direct = direct

    @property
    def days(self):
        return (time.time() - self.started) / DAY

    def sleep(self, seconds):
        """The machine is asleep or off."""
        self._traveller.shift(seconds)

    async def run(self, seconds):
        """The hub's timer fires whenever the connection asks for it."""
        end = time.time() + seconds
        for _ in range(200):
            if (due := self._direct.connection.due()) > end:
                return self.sleep(end - time.time())
            self.sleep(max(due - time.time(), 0) + 0.001)
            with suppress(Unavailable):
                await self._direct.connection.maintain()
        raise AssertionError("The timer spins")


@pytest.fixture
def clock(direct):
    with time_machine.travel(time.time(), tick=False) as traveller:
        yield Clock(traveller, direct)


@pytest.fixture
async def bucky(keyspan, providers, direct, clock):
    keyspan.add_to_catalog(bucky := providers(Bucky))
    await direct.connect(bucky)
    return bucky


async def test_thirty_days_of_work_sleep_outages_and_restarts_take_one_sign_in(bucky, direct, clock, browser):
    warned = []
    for day in range(30):
        if not 10 <= day < 19:  # A holiday longer than a refresh token lives, with the hub left running.
            await work_day(bucky, direct, clock, day)
        else:
            await clock.run(8 * HOUR)
        assert direct.view.state is State.CONNECTED, day
        warned += [day] if direct.view.needs_user else []
        if day % 4 == 3:
            await direct.stop()
        clock.sleep((day + 1 - clock.days) * DAY)
    assert warned == [27, 28, 29]
    assert bucky.store.refreshes > 50

    await clock.run(HOUR)
    assert direct.view.state is State.EXPIRED
    assert (len(browser.tabs), bucky.store.replays) == (1, 0)
    assert [request.status for request in bucky.seen("refresh_token")].count(400) == 1


async def work_day(bucky, direct, clock, day):
    with own_client(direct.hub, direct.connection):
        assert await direct.call("screenLots") == "3 lots"
        if day % 7 == 1:
            bucky.stop()
            await clock.run(1.5 * HOUR)
            assert direct.view.state is State.OFFLINE
            bucky.restart()
        elif day % 7 == 2:
            outage = bucky.fail("/token", MAINTENANCE)
            await clock.run(1.5 * HOUR)
            outage.times = 0
        await clock.run(2 * HOUR)
        refreshes = bucky.store.refreshes
        assert await direct.call("screenLots") == "3 lots"
        assert bucky.store.refreshes == refreshes, "The call had to wait for a refresh"


async def test_a_grant_that_ended_while_the_machine_was_off_opens_no_tab(bucky, direct, clock, browser):
    await direct.stop()
    clock.sleep(8 * DAY)
    await clock.run(DAY)
    assert (direct.view.state, direct.view.needs_user) == (State.EXPIRED, True)
    assert (len(browser.tabs), len(bucky.seen("refresh_token"))) == (1, 1)


async def test_an_end_that_the_provider_does_not_keep_to_is_forgotten(bucky, direct, clock):
    bucky.auth_server.is_too_old = lambda _: False
    await clock.run(31 * DAY)
    assert (direct.view.state, direct.view.needs_user, direct.view.sign_in_by) == (State.CONNECTED, False, None)


async def test_retries_start_within_seconds_and_slow_down(bucky, direct, clock):
    bucky.fail("/token", MAINTENANCE)
    await clock.run(3.5 * DAY + 1200)
    times = [request.time for request in bucky.seen("refresh_token")]
    pauses = [round(later - earlier) for earlier, later in pairwise(times)]
    assert pauses == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert (direct.view.state, direct.view.needs_user) == (State.OFFLINE, False)


@pytest.mark.parametrize(("lost", "sends"), [(1, 2), (2, 3), (5, 6)])
async def test_an_unanswered_refresh_is_held_back_while_the_token_works_and_then_retried(
    provider, direct, clock, lost, sends
):
    await direct.connect(provider)
    provider.fail("refresh_token", lose_request, lost)
    for seconds, sent in [(HOUR - 200, 1), (190, 1), (120, sends), (600, sends)]:
        with own_client(direct.hub, direct.connection):
            await direct.record()
            await clock.run(seconds)
        assert len(provider.seen("refresh_token")) == sent
        await direct.stop()
    assert direct.view.state is State.CONNECTED


async def test_a_token_with_no_stated_lifetime_is_used_until_it_is_refused(provider, direct, clock):
    provider.auth_server.lifetime, mint = 100 * DAY, provider.auth_server.mint
    provider.auth_server.register_token_generator("default", lambda **asked: mint(**asked) | {"expires_in": None})
    await direct.connect(provider)
    with own_client(direct.hub, direct.connection):
        for days, refreshes in [(99, 0), (2, 1)]:
            await clock.run(days * DAY)
            assert await direct.call("echo", '{"text": "hi"}') == "hi"
            assert provider.store.refreshes == refreshes


async def test_a_registration_is_renewed_before_it_lapses_and_the_user_is_told(keyspan, providers, direct, clock):
    keyspan.add_to_catalog(busabase := providers(Busabase))
    await direct.connect(busabase, space="spc_work")
    await clock.run(300 * DAY)
    await direct.connect(busabase, name="second")
    assert (len(busabase.store.clients), direct.view.needs_user) == (1, False)

    await clock.run(63 * DAY)
    assert "Sign in again before then" in direct.view.detail
    await direct.connect(busabase)
    assert len(busabase.store.clients) == 2
    await clock.run(10 * DAY)
    assert await direct.call("bases_list") == "Done in spc_work."
