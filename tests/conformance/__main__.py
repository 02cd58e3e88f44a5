"""Prints Keyspan's scores in the official conformance suite: python -m tests.conformance"""

import sys
import tempfile
from pathlib import Path

from tests.conformance.suites import runner, suites


def main():
    surprises = 0
    with tempfile.TemporaryDirectory() as folder, runner(Path(folder)) as attempt:
        for title, runs in suites().items():
            failed = [run for run in runs if not attempt(run)[0]]
            names = f"  fails {', '.join(run.scenario for run in failed)}" if failed else ""
            print(f"{title:30}{len(runs) - len(failed):3}/{len(runs)}{names}", flush=True)
            surprises += sum(run.should_pass for run in failed)
    return 1 if surprises else 0


sys.exit(main())
