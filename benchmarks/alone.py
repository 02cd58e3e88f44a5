"""What only Keyspan has: its CLI and window, and how it grows."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil

from benchmarks import side_by_side
from benchmarks.side_by_side import MEGABYTE, megabytes
from benchmarks.stage import KEYSPAN, Case, Stage

PLAIN = Case("")
_IDLE_SECONDS = 20

Row = tuple[str, float, str]


def front_ends(stage: Stage) -> Iterator[Row]:
    stage.prepare(KEYSPAN, PLAIN)
    yield "`keyspan list`, beyond a bare Python start", _listing(stage), "ms"
    with _display() as display:
        opened = []
        for _ in range(3):
            with _tray(stage, display) as (_, seconds):
                opened.append(seconds)
        yield "Spawn to the window on screen", statistics.median(opened) * 1000, "ms"
        with _tray(stage, display) as (tray, _), stage.assistant(KEYSPAN, PLAIN) as assistant:
            assistant.list_tools()
            processes = [tray, stage.hub(), assistant.process]
            time.sleep(3)
            before = _cpu_seconds(processes)
            time.sleep(_IDLE_SECONDS)
            yield (
                "CPU of an idle hub, tray app and bridge",
                (_cpu_seconds(processes) - before) / _IDLE_SECONDS * 100,
                "%",
            )


def growth(stage: Stage) -> Iterator[Row]:
    stage.prepare(KEYSPAN, PLAIN)
    yield from _long_run(stage)
    for count in (12, 120):
        yield f"Memory of {count} bridges", side_by_side.memory(stage, KEYSPAN, PLAIN, count), "MB"
    yield from _beside_a_large_call(stage)
    many = Case("", "many")
    stage.prepare(KEYSPAN, many, 10_000)
    yield "Spawn to `tools/list`, 10,000 tools", side_by_side.start(stage, KEYSPAN, many, 10_000), "ms"
    with stage.assistant(KEYSPAN, many) as assistant:
        assistant.list_tools(10_000)
        yield "One small call, 10,000 tools", statistics.median(assistant.call() for _ in range(2000)) * 1000, "ms"
    for number in range(100):
        stage.keyspan("add", stage.url(PLAIN), "--name", f"other-{number}")
    yield "`keyspan list`, beyond a bare Python start, 100 connections", _listing(stage), "ms"
    yield "Spawn to `tools/list`, 100 connections", side_by_side.start(stage, KEYSPAN, PLAIN), "ms"
    yield "One small call, 100 connections", side_by_side.calls(stage, KEYSPAN, PLAIN, 2000), "ms"


def _long_run(stage: Stage) -> Iterator[Row]:
    with stage.assistant(KEYSPAN, PLAIN) as assistant:
        assistant.list_tools()
        for made, more in ((20_000, 20_000), (120_000, 100_000)):
            assistant.calls_a_second(more, 32)
            yield (
                f"Memory of the hub and a bridge, after {made:,} calls",
                megabytes([stage.hub(), assistant.process]),
                "MB",
            )


def _beside_a_large_call(stage: Stage) -> Iterator[Row]:
    with (
        stage.assistant(KEYSPAN, PLAIN) as small,
        stage.assistant(KEYSPAN, PLAIN) as large,
        ThreadPoolExecutor() as pool,
    ):
        small.list_tools()
        large.list_tools()
        for size in (8, 60):
            large.call(kind="file", size=size * MEGABYTE)
            slowest = []
            for _ in range(5):
                receiving, times = pool.submit(large.discard_call, kind="file", size=size * MEGABYTE), [small.call()]
                while not receiving.done():
                    times.append(small.call())
                slowest.append(max(times))
            yield f"Slowest small call beside another assistant's {size} MB", statistics.median(slowest) * 1000, "ms"


def _listing(stage: Stage) -> float:
    def seconds(*command: str) -> float:
        start = time.perf_counter()
        subprocess.run(command, env=stage.environment, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start

    program = str(stage.programs / "keyspan")
    return (
        statistics.median(seconds(program, "list") - seconds(sys.executable, "-I", "-S", "-c", "") for _ in range(9))
        * 1000
    )


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return float(sum(sum(process.cpu_times()[:2]) for process in processes))


@contextmanager
def _display() -> Iterator[str]:
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1280x800x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as xvfb:
        assert xvfb.stdout
        try:
            yield f":{xvfb.stdout.readline().strip()}"
        finally:
            xvfb.terminate()


@contextmanager
def _tray(stage: Stage, display: str) -> Iterator[tuple[psutil.Process, float]]:
    """Yield the app, and how long its window took."""
    environment, start = stage.environment | {"DISPLAY": display}, time.perf_counter()
    tray = psutil.Popen([stage.programs / "keyspan-tray"], env=environment, stderr=subprocess.DEVNULL)
    try:
        search = ["xdotool", "search", "--onlyvisible", "--name", "^Keyspan"]
        while subprocess.run(search, env=os.environ | environment, stdout=subprocess.DEVNULL).returncode:
            assert tray.poll() is None, "The tray app exited"
            time.sleep(0.01)
        yield tray, time.perf_counter() - start
    finally:
        tray.terminate()
        tray.wait()
