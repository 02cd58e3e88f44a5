"""Against a real gnome-keyring, or none."""

from keyspan.ipc.views import State
from tests.support.assistant import text_of
from tests.support.programs import linux_only


def test_a_rotation_leaves_only_the_newest_tokens_in_the_keychain(keyspan, provider, keychain):
    keyspan.connect(provider)
    provider.store.expire_access_tokens()
    keyspan.assistant("demo").call("echo", {"text": "hi"})
    keyspan.stop_hub()
    old, new = provider.store.by_refresh_token
    assert keychain.holding([old, new]) == [new]


def test_a_locked_keychain_is_not_a_sign_out(keyspan, provider, browser, keychain):
    keyspan.connect(provider)
    keyspan.stop_hub()
    keychain.lock()

    assistant = keyspan.assistant("demo")
    refusal = assistant.call("echo", {"text": "hi"})
    assert refusal["isError"]
    assert "unlock" in text_of(refusal).lower()
    assert keyspan.connection().state is State.LOCKED

    keychain.unlock()
    assert text_of(assistant.call("echo", {"text": "hi"})) == "hi"
    assert len(browser.tabs) == 1


def test_connecting_with_a_locked_keychain_fails_before_the_browser_opens(keyspan, provider, browser, keychain):
    keychain.lock()
    assert "unlock" in keyspan.run("connect", provider.url, code=1).stderr.lower()
    assert not browser.tabs


@linux_only
def test_with_no_keychain_connecting_names_the_key_file_which_then_works(keyspan, provider, browser):
    keyspan.forget_key_file()
    assert "keyspan config set key-file" in keyspan.run("connect", provider.url, "--name", "demo", code=1).stderr
    assert not browser.tabs

    key_file = keyspan.folder / "new key"
    keyspan.run("config", "set", "key-file", key_file)
    keyspan.run("connect", provider.url, "--name", "demo")
    keyspan.stop_hub()
    assert text_of(keyspan.assistant("demo").call("echo", {"text": "hi"})) == "hi"
    assert key_file.stat().st_mode & 0o777 == 0o600


def test_a_missing_or_wrong_key_means_locked_and_loses_nothing(keyspan, provider, browser):
    keyspan.connect(provider)
    key = keyspan.key_file.read_text()
    for spoil in (keyspan.key_file.unlink, lambda: keyspan.key_file.write_text("x" * 40)):
        keyspan.stop_hub()
        spoil()
        assert "key" in keyspan.run("call", "demo", "echo", '{"text": "hi"}', code=1).stderr
        assert keyspan.connection().state is State.LOCKED

    keyspan.key_file.write_text(key)
    assert keyspan.run("call", "demo", "echo", '{"text": "hi"}').stdout.strip() == "hi"
    assert len(browser.tabs) == 1
