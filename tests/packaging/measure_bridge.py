"""Prints the frozen bridge's start-up time and memory: `pytest -p tests.packaging.frozen -s` and this file."""

import time
from statistics import median

import psutil

from tests.packaging.settling import settled


def test_measure(keyspan, provider):
    keyspan.connect(provider)

    def first_list():
        started = time.perf_counter()
        assistant = keyspan.assistant("demo")
        assert assistant.tools()
        return (time.perf_counter() - started) * 1000, assistant

    def first_list_with_no_hub():
        keyspan.stop_hub()
        return first_list()[0]

    times, assistants = zip(*(first_list() for _ in range(30)), strict=True)
    memory = psutil.Process(settled(assistants[-1]).process.pid).memory_full_info()
    cold = [first_list_with_no_hub() for _ in range(10)]

    print(f"\nSpawn to tools/list: {median(times):.0f} ms; with no hub running: {median(cold):.0f} ms")
    print(f"Memory of one of 30: {memory.rss / 1e6:.1f} MB resident, {memory.uss / 1e6:.1f} MB its own")
