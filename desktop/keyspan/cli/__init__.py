"""`keyspan`: the command line. It is a thin client of the hub, and holds no rule of its own.

It must start quickly, so whatever is slow to import (Qt, rich, the assistants' formats) is imported where it is used.
"""

from keyspan.system import entry


def main() -> None:
    """Run the command line."""
    entry.prepare()
    from keyspan.cli import root

    entry.run(root.main)
