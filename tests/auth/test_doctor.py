"""The doctor names the first step that fails."""

import pytest
import tomlkit

from keyspan.hub.control.doctor import diagnose
from keyspan.ipc.requests import Add, Diagnose
from keyspan.model import Options
from tests.auth.faults import change_metadata


@pytest.fixture
async def failures(provider, direct):
    await direct.connect(provider)

    async def find(**options):
        return {each.subject: each.detail for each in await diagnose(direct.hub, Diagnose(**options)) if not each.ok}

    assert await find() == {}
    return find


async def test_a_server_that_is_down(provider, failures):
    provider.stop()
    assert list(await failures()) == ["demo: connection"]


async def test_a_provider_that_has_closed_registration(provider, failures):
    change_metadata(provider, registration_endpoint=None)
    assert "own client id" in (await failures())["demo: discovery and registration"]


async def test_a_missing_key_file(keyspan, direct, failures):
    await direct.stop()
    keyspan.key_file.unlink()
    assert list(await failures()) == ["Keychain", "demo: sign-in"]


async def test_a_misspelt_tool_in_the_users_catalog_entry(keyspan, provider, failures):
    (keyspan.home / "providers").mkdir()
    entry = {"url": provider.url, "account": {"tool": "WhoamI", "id": "user.id", "label": "user.email"}}
    (keyspan.home / "providers/mine.toml").write_text(tomlkit.dumps(entry))
    assert "Did you mean 'whoami'" in (await failures())["demo: tools"]


async def test_secrets_of_a_connection_that_was_deleted_by_hand(keyspan, direct, failures):
    await direct.stop()
    keyspan.config.write_text(keyspan.config.read_text().partition("[connections")[0])
    assert list(await failures()) == ["Leftover secrets"]
    await failures(fix=True)
    assert await failures() == {}


def test_a_connection_that_has_never_signed_in_has_no_passing_sign_in_step(keyspan, provider):
    keyspan.ask(Add(provider.url, Options(name="demo")))
    checks = keyspan.ask(Diagnose(name="demo"))
    assert "demo: sign-in" not in [check.subject for check in checks]
    assert (checks[-1].ok, checks[-1].detail) == (False, "demo needs a sign-in.")
