import asyncio
import math
import shutil
import threading

import pytest

from keyspan.auth.record import Record
from keyspan.auth.secrets.store import SecretStore
from keyspan.errors import Locked, Problem
from keyspan.model import AuthMethod
from tests.auth.direct_hub import eventually
from tests.auth.windows_keychain import WindowsKeychain

PARTS = 4


def record(letter):
    """It takes PARTS entries."""
    return Record(origin="https://example.com:443", way=AuthMethod.KEY, api_key=letter * 3000 + "é🔑" * 50)


OLD, NEW = record("a"), record("b")


@pytest.fixture
def store():
    return WindowsKeychain()


@pytest.fixture
async def secrets(tmp_path, store):
    secrets = SecretStore(tmp_path, store)
    await secrets.write("slot", OLD)
    assert len(store.entries) == PARTS
    return secrets


@pytest.mark.parametrize("rotating", [False, True])
@pytest.mark.parametrize("working", range(2 * PARTS + 1))
async def test_a_keychain_that_fails_at_any_step_leaves_one_whole_record(tmp_path, store, secrets, working, rotating):
    store.changes_left = working
    if working < PARTS:
        with pytest.raises(Locked):
            await secrets.write("slot", NEW, rotating=rotating)
    else:
        await secrets.write("slot", NEW, rotating=rotating)
    await asyncio.gather(secrets.sweep())  # As a task, it queues behind the sweep that the write began.

    store.changes_left, restarted = math.inf, SecretStore(tmp_path, store)
    assert await restarted.read("slot", Record) == (OLD if working < PARTS else NEW)
    assert await restarted.delete("slot")
    assert not store.entries


async def test_old_entries_stay_while_the_index_on_disk_points_at_them(tmp_path, store, secrets, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as disk:
        with pytest.raises(Locked, match="No space"):
            await secrets.write(
                "slot", NEW, on_switch=lambda: disk.setattr("keyspan.auth.secrets.index.replace_file", full)
            )
        with pytest.raises(Locked, match="No space"):
            await secrets.write("slot", NEW)
        await secrets.sweep()
    assert await SecretStore(tmp_path, store).read("slot", Record) == OLD


async def test_two_homes_share_a_keychain(tmp_path_factory, store, secrets):
    other = SecretStore(tmp_path_factory.mktemp("other"), store)
    await other.write("slot", NEW)
    await other.delete("slot")
    assert await secrets.read("slot", Record) == OLD


async def test_a_deletion_that_a_locked_keychain_refuses_is_finished_later(tmp_path, store, secrets):
    store.is_locked = True
    assert not await secrets.delete("slot")
    store.is_locked = False
    assert await SecretStore(tmp_path, store).sweep()
    assert not store.entries


async def test_a_newer_keyspans_record_is_left_alone(store, secrets):
    await secrets.write("slot", Record(version=2, origin="", way=AuthMethod.KEY))
    with pytest.raises(Locked, match="newer"):
        await secrets.read("slot", Record)


@pytest.mark.parametrize(("content", "cause"), [('{"version": 2}', "newer"), ('{"version": 1, "ho', "damaged")])
def test_an_index_that_cannot_be_read_is_left_alone(tmp_path, store, content, cause):
    (tmp_path / "ledger.json").write_text(content)
    with pytest.raises(Problem, match=cause):
        SecretStore(tmp_path, store)
    assert (tmp_path / "ledger.json").read_text() == content


async def test_secrets_move_to_a_key_file_to_another_key_back_and_out_again(tmp_path, store, secrets):
    for key in (tmp_path / "first", tmp_path / "keys" / "second", None, tmp_path / "third"):
        assert await secrets.move(key) == 0
        restarted = SecretStore(tmp_path, store)
        restarted.key_path = key
        assert await restarted.read("slot", Record) == OLD
        assert bool(store.entries) == (key is None)
        assert (tmp_path / "secrets.enc").exists() == (key is not None)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"aaaaaaaa" in path.read_bytes()]


async def test_secrets_stay_in_the_file_when_the_keychain_cannot_take_them(tmp_path, store, secrets):
    await secrets.move(tmp_path / "key")
    store.changes_left = 1
    with pytest.raises(Locked):
        await secrets.move(None)
    assert await secrets.read("slot", Record) == OLD


@pytest.mark.parametrize("content", [None, b"", b" " * 40, b"short", b"another key that is quite long enough"])
async def test_a_missing_or_wrong_key_locks_and_overwrites_nothing(tmp_path, secrets, content):
    await secrets.move(key := tmp_path / "key")
    sealed = (tmp_path / "secrets.enc").read_bytes()
    shutil.move(key, tmp_path / "aside")
    if content is not None:
        key.write_bytes(content)
    for work in (
        secrets.read("slot", Record),
        secrets.write("slot", NEW),
        secrets.move(key),
        secrets.move(tmp_path / "new"),
    ):
        with pytest.raises(Locked, match="locked"):
            await work
    assert (tmp_path / "secrets.enc").read_bytes() == sealed
    assert (key.exists(), (tmp_path / "new").exists()) == (content is not None, False)

    await secrets.move(tmp_path / "aside")
    assert await secrets.read("slot", Record) == OLD


@pytest.mark.parametrize(
    "saved",
    [b"%b\n%b", b"%b\r\n%b\r\n", b"\xef\xbb\xbf%b\n%b\n", b" %b \n%b\n\n"],
    ids=["bare", "crlf", "bom", "blanks"],
)
async def test_a_key_still_fits_after_an_editor_has_saved_it(tmp_path, secrets, saved):
    lines = b"x" * 64, b"y" * 24
    (key := tmp_path / "key").write_bytes(b"%b\n%b\n" % lines)
    await secrets.move(key)
    key.write_bytes(saved % lines)
    assert await secrets.read("slot", Record) == OLD


async def test_closing_waits_for_a_save_that_is_under_way(secrets, monkeypatch):
    disk = threading.Barrier(2)
    monkeypatch.setattr("keyspan.auth.secrets.index.replace_file", lambda *_: disk.wait(30))
    saving = asyncio.create_task(secrets.index.save())
    await eventually(lambda: disk.n_waiting, "the write")
    closed_early, _ = await asyncio.wait([closing := asyncio.create_task(secrets.close())], timeout=0.05)
    disk.wait(30)
    await asyncio.gather(saving, closing)
    assert not closed_early
