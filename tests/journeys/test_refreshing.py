from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

from tests.support.assistant import LEGACY, MODERN, assert_works, text_of
from tests.support.waiting import wait_until


def test_twenty_bridges_call_through_twenty_rotations(keyspan, provider, browser):
    keyspan.connect(provider)
    assistants = [keyspan.assistant("demo", version=version) for version in [LEGACY, MODERN] * 10]
    done = Event()
    answered = [0] * len(assistants)

    def keep_calling(index):
        for number in count():
            text = f"{index}.{number}"
            assert text_of(assistants[index].call("echo", {"text": text})) == text
            answered[index] += 1
            if done.is_set():
                return

    def each_gets_an_answer():
        before = list(answered)
        wait_until(
            lambda: all(now > then or call.done() for now, then, call in zip(answered, before, calls, strict=True))
        )

    with ThreadPoolExecutor(len(assistants)) as pool:
        calls = [pool.submit(keep_calling, index) for index in range(len(assistants))]
        try:
            for rotation in range(1, 21):
                each_gets_an_answer()
                provider.store.expire_access_tokens()
                wait_until(lambda wanted=rotation: provider.store.refreshes >= wanted, f"rotation {rotation}")
        finally:
            done.set()
    for call in calls:
        call.result()
    assert (provider.store.refreshes, provider.store.replays, len(browser.tabs)) == (20, 0, 1)
    assert len(provider.calls("echo")) == sum(answered)


def test_an_attached_assistants_token_is_refreshed_before_any_call_is_refused(keyspan, providers):
    provider = providers(lifetime=6)
    keyspan.connect(provider)
    assistant = keyspan.assistant("demo")
    wait_until(lambda: provider.store.refreshes)
    assert_works(assistant)
    assert [call.status for call in provider.seen("tools/call")] == [200]


def test_a_rotated_token_survives_the_hubs_death(keyspan, provider, browser):
    keyspan.connect(provider)
    for _ in range(2):
        provider.store.expire_access_tokens()
        assert text_of(keyspan.assistant("demo").call("echo", {"text": "hi"})) == "hi"
        keyspan.kill_hub()
    assert (provider.store.refreshes, provider.store.replays, len(browser.tabs)) == (2, 0, 1)
