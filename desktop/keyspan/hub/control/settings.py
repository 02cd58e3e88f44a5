"""Reads and changes the settings, together with what must move when they do."""

from contextlib import suppress

from keyspan import background
from keyspan.errors import Problem
from keyspan.hub.hub import Hub
from keyspan.ipc.requests import SETTINGS
from keyspan.model import Action
from keyspan.net.route import split_password
from keyspan.text import one_line, suggestion

_OWN_SUFFIXES = (".enc", ".json", ".sqlite", ".toml")


def shown(hub: Hub) -> dict[str, str]:
    """Return the settings that are set, with no password."""
    settings = hub.registry.settings
    values = {"key-file": settings.key_file, "no-proxy": settings.no_proxy, "ca-file": settings.ca_file}
    with suppress(Problem):  # One that cannot be understood may hold a password.
        proxy = hub.network.proxy
        values["proxy"] = settings.proxy and (proxy or "none")
        values["proxy-password"] = "(set)" if proxy and hub.network.has_password(proxy) else None
    return {key: value for key in SETTINGS if (value := values.get(key))}


async def change(hub: Hub, key: str, value: str | None) -> str:
    """Set or unset a setting, and return what was done."""
    if key not in SETTINGS:
        raise Problem(
            f"There is no setting '{one_line(key)}'.{suggestion(key, SETTINGS)}", f"There are: {', '.join(SETTINGS)}."
        )
    hub.registry.reload()
    value = (value if key == "proxy-password" else value and value.strip()) or None
    note = ""
    if key == "proxy-password":
        if value or "@" in (hub.network.proxy or ""):
            await hub.network.store_password(_proxy_with_user(hub), value)
            hub.activity.record_event("", f"setting {key} {'set' if value else 'removed'}")
    elif key == "key-file":
        note = await _move_secrets(hub, value)
    else:
        if key == "ca-file" and value:
            await _check_certificates(str(hub.network.path(value)))
        elif key == "proxy" and value and value.lower() != "none":
            value, password = split_password(value)
            if password:
                await hub.network.store_password(value, password)
        hub.registry.config_file.save_settings(**{key.replace("-", "_"): value})
    hub.registry.reload()
    hub.changed()
    return f"{'Set' if value else 'Unset'} {key}. {note}".strip()


def _proxy_with_user(hub: Hub) -> str:
    if not (proxy := hub.network.proxy) or "@" not in proxy:
        action = Action.setting("proxy", "http://USER@HOST:PORT", "add the user name")
        raise Problem("The proxy has no user name.", "It goes in the address, as in http://USER@HOST:PORT.", action)
    return proxy


async def _move_secrets(hub: Hub, value: str | None) -> str:
    """Move the secrets and save the setting, or do neither. Return what the user should know."""
    path = hub.network.path(value) if value else None
    if path and path.resolve().parent == hub.home.resolve() and path.suffix in _OWN_SUFFIXES:
        raise Problem(
            f"Keyspan writes files like {path} itself, and a key must never change.",
            "Give a new path, such as ~/keyspan.key, and a key is made there.",
        )
    is_new, previous, config_file = path and not path.exists(), hub.secrets.key_path, hub.registry.config_file
    if value != hub.registry.settings.key_file:
        config_file.check_writable()
    left = await hub.secrets.move(path)
    try:
        config_file.save_settings(key_file=value)
    except Problem:  # The next hub would look for the secrets where they were.
        await hub.secrets.move(previous)
        raise
    notes = [f"Created {path}: without it the secrets cannot be read."] if is_new else []
    if path and not is_new:
        notes.append(f"The text of {path} is the key: if it changes, the secrets cannot be read.")
    if left:
        notes.append(f"The keychain is locked, so {left} of the secrets stayed there; set this again to move them.")
    return " ".join(notes)


async def _check_certificates(path: str) -> None:
    await background.preload("keyspan.net.http")
    from keyspan.net.http import trust

    trust.cache_clear()
    trust(path)
