"""What every bridge is measured on. The bridges take turns, so that a busy moment falls on them alike."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import psutil

from benchmarks.assistant import Unsupported
from benchmarks.server import BRIEF_SECONDS
from benchmarks.stage import KEYSPAN, PEERS, Case, Stage

MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    take: Callable[[Stage, str, Case], float]
    more_is_better: bool = False


def start(stage: Stage, bridge: str, case: Case, tools: int = 60, *, cold: bool = False) -> float:
    times = []
    for _ in range(5):
        if cold and bridge == KEYSPAN:
            stage.leave_overnight()
        with stage.assistant(bridge, case) as assistant:
            times.append(assistant.list_tools(tools))
            assistant.call()  # So that nothing of this start is still running during the next.
    return statistics.median(times) * 1000


def memory(stage: Stage, bridge: str, case: Case, count: int = 12) -> float:
    with ExitStack() as stack:
        processes = [stage.hub()] if bridge == KEYSPAN else []
        for _ in range(count):
            assistant = stack.enter_context(stage.assistant(bridge, case))
            assistant.list_tools()
            for _ in range(20):
                assistant.call()
            processes += [assistant.process, *assistant.process.children(recursive=True)]
        return megabytes(processes)


def calls(stage: Stage, bridge: str, case: Case, count: int, **arguments: object) -> float:
    """The first quarter only warms it up, which a JIT needs."""
    with stage.assistant(bridge, case) as assistant:
        assistant.list_tools()
        return statistics.median([assistant.call(**arguments) for _ in range(count)][count // 4 :]) * 1000


def throughput(stage: Stage, bridge: str, case: Case) -> float:
    with stage.assistant(bridge, case) as assistant:
        assistant.list_tools()
        assistant.calls_a_second(2000, 32)
        return assistant.calls_a_second(5000, 32)


def slowest_across_expiry(stage: Stage, bridge: str, case: Case) -> float:
    with stage.assistant(bridge, case) as assistant:
        assistant.list_tools()
        assistant.call()
        times, end = [], time.monotonic() + BRIEF_SECONDS * 1.25
        while time.monotonic() < end:
            times.append(assistant.call())
            time.sleep(0.2)
        return max(times) * 1000


def after_a_pause(stage: Stage, case: Case) -> dict[str, float]:
    """They all wait out the same two minutes."""
    with ExitStack() as stack:
        assistants = {bridge: stack.enter_context(stage.assistant(bridge, case)) for bridge in (KEYSPAN, *PEERS)}
        for assistant in assistants.values():
            assistant.list_tools()
            assistant.call()
        time.sleep(120)
        return {bridge: assistant.call() * 1000 for bridge, assistant in assistants.items()}


def megabytes(processes: Iterable[psutil.Process]) -> float:
    return float(sum(process.memory_full_info().pss for process in processes)) / MEGABYTE


def compare(
    stage: Stage, case: Case, measures: Iterable[Measure], runs: int
) -> Iterator[tuple[Measure, dict[str, float]]]:
    """Yield each bridge's median. A peer that cannot do it is left out."""
    able = [bridge for bridge in (*PEERS, KEYSPAN) if _try(bridge, lambda b: stage.prepare(b, case) or 0) is not None]
    for measure in measures:
        taken: dict[str, list[float | None]] = {bridge: [] for bridge in able}
        for _ in range(runs):
            for bridge in able:
                taken[bridge].append(_try(bridge, lambda b, m=measure: m.take(stage, b, case)))
        yield measure, {b: statistics.median(filter(None, values)) for b, values in taken.items() if all(values)}


def _try(bridge: str, work: Callable[[str], float]) -> float | None:
    try:
        return work(bridge)
    except Unsupported:
        if bridge == KEYSPAN:
            raise
        return None


START = Measure("Spawn to `tools/list`", "ms", start)
COLD_START = Measure("The day's first spawn to `tools/list`", "ms", lambda *where: start(*where, cold=True))
CALL = Measure("One small call", "ms", lambda *where: calls(*where, 2000))
DISTANT_CALL = Measure("One small call", "ms", lambda *where: calls(*where, 12))
ACROSS_EXPIRY = Measure("Slowest call across a token's expiry", "ms", slowest_across_expiry)
HUGE = Measure("A 60 MB file", "ms", lambda *where: calls(*where, 4, kind="file", size=60 * MEGABYTE))
USUAL = (
    START,
    Measure("Memory of 12 bridges", "MB", memory),
    CALL,
    Measure("Calls a second, 32 in flight", "", throughput, more_is_better=True),
    Measure("An 8 MB file", "ms", lambda *where: calls(*where, 8, kind="file", size=8 * MEGABYTE)),
    Measure("8 MB of JSON rows, as text", "ms", lambda *where: calls(*where, 8, kind="rows", size=8 * MEGABYTE)),
)
