"""Describes a change to config.toml, for the activity log."""

from collections.abc import Iterator

from keyspan.config.file import ConnectionConfig, Settings

_MOST_NAMED = 10


def to_connection(old: ConnectionConfig, new: ConnectionConfig) -> Iterator[str]:
    """Yield a line for each change to what assistants may do with a connection."""
    if old.paused != new.paused:
        yield "paused" if new.paused else "resumed"
    if old.access != new.access:
        yield f"access set to {new.access}"
    if new.space and old.space not in (None, new.space):
        yield f"space set to {new.space}"
    for name in sorted(old.access_for.keys() | new.access_for.keys()):
        if (access := new.access_for.get(name)) != old.access_for.get(name):
            yield f"access for {name} " + (f"set to {access}" if access else "removed")
    before, after = _permissions(old), _permissions(new)
    for noun in before:
        for verb, items in ("removed", before[noun] - after[noun]), ("added", after[noun] - before[noun]):
            lines = [f"{noun} {verb}: {item}" for item in sorted(items)]
            yield from lines if len(lines) <= _MOST_NAMED else [f"{lines[0]}, and {len(lines) - 1:,} more"]


def to_settings(old: Settings, new: Settings) -> Iterator[str]:
    """Yield a line for each setting that has changed. Neither may hold a password."""
    if old.paused != new.paused:
        yield "everything paused" if new.paused else "everything resumed"
    for field, key in zip(Settings.__struct_fields__, Settings.__struct_encode_fields__, strict=True):
        if field != "paused" and (value := getattr(new, field)) != getattr(old, field):
            yield f"setting {key} " + (f"set to {value}" if value else "removed")


def _permissions(entry: ConnectionConfig) -> dict[str, set[str]]:
    return {
        "rule": set(map(str, entry.all_rules)),
        '"Always allow"': {" ".join([each.tool, *each.conditions]) for each in entry.always_allowed},
        "reviewed read": set(entry.reads),
        "further space": set(entry.also_spaces),
    }
