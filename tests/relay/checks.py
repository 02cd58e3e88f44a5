"""What many of the relay's tests assert."""

import time
from contextlib import contextmanager

from tests.support.assistant import text_of
from tests.support.waiting import PATIENCE


def assert_works(assistant):
    assert text_of(assistant.call("echo", {"text": "still here"})) == "still here"


def error_of(pending):
    answer = pending.result(PATIENCE)
    assert "error" in answer, str(answer)[:300]
    return answer["error"]


def text_from(pending):
    answer = pending.result(PATIENCE)
    assert "result" in answer, answer
    return text_of(answer["result"])


@contextmanager
def within(seconds):
    started = time.monotonic()
    yield
    assert time.monotonic() - started < seconds
