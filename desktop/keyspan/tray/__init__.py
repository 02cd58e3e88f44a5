"""The tray app and its window: a front end that shows the hub's snapshots and sends it requests."""

from keyspan.system import entry


def main() -> None:
    """Run the `keyspan-tray` command."""
    entry.prepare()
    from keyspan.tray import instance

    entry.run(instance.main)
