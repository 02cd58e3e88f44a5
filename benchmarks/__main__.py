"""Prints the tables of docs/performance.md."""

import math
from collections.abc import Iterable
from pathlib import Path

import click

from benchmarks import alone, side_by_side
from benchmarks.side_by_side import ACROSS_EXPIRY, COLD_START, DISTANT_CALL, HUGE, START, USUAL, Measure
from benchmarks.stage import KEYSPAN, PEERS, TOOLS, Case, Stage, set_stage

COMPARISONS = {
    "plain": (Case("No sign-in, JSON replies"), (*USUAL, HUGE, COLD_START)),
    "oauth": (Case("Signed in with OAuth", "oauth"), (*USUAL, COLD_START)),
    "sse": (Case("SSE replies", "sse"), USUAL),
    "modern": (Case("The modern era", "modern", modern=True), USUAL),
    "translated": (Case("A legacy assistant on a modern server", "modern"), USUAL),
    "all": (Case("Through `--all`, against the peers' direct use", through_all=True), USUAL),
    "distant": (
        Case("TLS and OAuth, with a 50 ms round trip", "oauth", distant=True),
        (START, COLD_START, DISTANT_CALL),
    ),
    "expiry": (Case("The same, with 8-second tokens", "oauth+brief", distant=True), (ACROSS_EXPIRY,)),
}
ALONE = {"front-ends": ("The CLI and the window", alone.front_ends), "growth": ("Ten times the size", alone.growth)}
SECTIONS = [*COMPARISONS, *ALONE]


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS))
@click.option("--runs", default=3, show_default=True, help="Each figure is the median of this many.")
@click.option("--programs", type=Path, default=TOOLS / "bench/keyspan/bin", help="Another build, such as the .deb's.")
def main(sections: tuple[str, ...], runs: int, programs: Path) -> None:
    """Measure Keyspan beside mcp-remote, supergateway and mcp-stdio. All sections take 15 to 30 minutes."""
    for section in sections or SECTIONS:
        with set_stage(programs) as stage:
            if section in COMPARISONS:
                _compare(stage, *COMPARISONS[section], runs, with_pause=section == "distant")
            else:
                title, rows = ALONE[section]
                _heading(title, KEYSPAN)
                for what, value, unit in rows(stage):
                    _row(what, _figure(value, unit))


def _compare(stage: Stage, case: Case, measures: Iterable[Measure], runs: int, *, with_pause: bool) -> None:
    _heading(case.title, *PEERS, KEYSPAN, "Against the best peer")
    for measure, medians in side_by_side.compare(stage, case, measures, runs):
        _compared_row(measure.title, medians, measure.unit, measure.more_is_better)
    if with_pause:
        _compared_row("One small call, after a two-minute pause", side_by_side.after_a_pause(stage, case), "ms", False)


def _compared_row(title: str, medians: dict[str, float], unit: str, more_is_better: bool) -> None:
    own, peers = medians[KEYSPAN], [medians[peer] for peer in PEERS if peer in medians]
    lead = f"{own / max(peers) if more_is_better else min(peers) / own:.1f}×" if peers else ""
    _row(title, *(_figure(medians[name], unit) if name in medians else "fails" for name in (*PEERS, KEYSPAN)), lead)


def _heading(title: str, *columns: str) -> None:
    click.echo(f"\n### {title}\n")
    _row("", *columns)
    _row("---", *["--:"] * len(columns))


def _row(*cells: str) -> None:
    click.echo(f"| {' | '.join(cells)} |")


def _figure(value: float, unit: str) -> str:
    decimals = 0 if value >= 20 else 1 if value >= 2 else 2
    rounded = round(value, 2 - int(math.log10(value))) if value >= 1000 else value
    return f"{rounded:,.{decimals}f} {unit}".strip()


main()
