from concurrent.futures import ThreadPoolExecutor

import pytest

from keyspan.errors import HubDown, Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import About, Revoke, Status
from tests.support.waiting import PATIENCE


def test_a_client_told_not_to_start_the_hub_says_how_to(keyspan):
    with pytest.raises(HubDown, match="keyspan hub start"):
        Client(start=False)


def test_clients_that_start_at_once_share_one_hub(keyspan):
    with ThreadPoolExecutor(6) as pool:
        assert len({info.pid for info in pool.map(keyspan.ask, [About()] * 6)}) == 1


def test_only_the_user_can_reach_the_socket(keyspan):
    keyspan.ask(About())
    assert (keyspan.home / "run").stat().st_mode & 0o777 == 0o700


def test_a_home_too_long_for_a_socket_address_works(keyspan, monkeypatch):
    keyspan.home = keyspan.user_home / ("é long " * 25).strip()
    monkeypatch.setenv("KEYSPAN_HOME", str(keyspan.home))
    assert keyspan.ask(About()).home == str(keyspan.home)


def test_a_home_that_cannot_be_made_is_named(keyspan, monkeypatch):
    monkeypatch.setenv("KEYSPAN_HOME", str(keyspan.key_file / "home"))
    with pytest.raises(HubDown, match=str(keyspan.key_file)):
        Client()


def test_a_refusal_leaves_the_connection_open(keyspan):
    control = keyspan.control()
    with pytest.raises(Problem, match="nothing"):
        control.ask(Revoke("nothing"))
    assert control.ask(Status()).connections == []


def test_a_dead_hub_fails_its_clients_and_the_next_client_replaces_it(keyspan):
    control = keyspan.control()
    first = control.ask(About()).pid
    keyspan.kill_hub()
    control.closed.result(PATIENCE)
    with pytest.raises(HubDown):
        control.ask(About())
    assert keyspan.ask(About()).pid != first
