import pytest

from tests.auth.inner_hub import InnerHub
from tests.auth.windows_keychain import WindowsKeychain


@pytest.fixture
def assistant(keyspan, provider):
    """Attached to the demo provider, which is signed in as "demo"."""
    keyspan.connect(provider)
    return keyspan.assistant("demo")


@pytest.fixture
async def inner(keyspan):
    hub = InnerHub(keyspan)
    yield hub
    await hub.stop()


@pytest.fixture
def windows_keychain(keyspan, monkeypatch):
    """For an inner hub."""
    keychain = WindowsKeychain()
    keyspan.forget_key_file()
    monkeypatch.setattr("keyspan.auth.secrets.store.Keychain", lambda: keychain)
    return keychain
