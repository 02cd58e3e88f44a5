"""Finds the connection that a name, provider or URL stands for, and the catalog entry that applies to it."""

import msgspec

from keyspan.config.catalog import UNLISTED, Provider, provider_id
from keyspan.config.file import ConnectionConfig
from keyspan.errors import Problem
from keyspan.model import NO_PROVIDER, Action, ActionKind, AuthMethod, Options, unused_name
from keyspan.text import one_line, suggestion
from keyspan.urls import KEY_SLOT, check_name, check_url, name_for, same_server, shown, split_key, with_scheme

Saved = dict[str, ConnectionConfig]


class ResolvedConnection(msgspec.Struct, frozen=True):
    """All the configuration of one connection: its entry in config.toml, and its provider's in the catalog."""

    name: str
    entry: ConnectionConfig
    provider_id: str | None = None
    provider: Provider = UNLISTED

    @property
    def sign_in(self) -> Action:
        """The action of signing in to it."""
        command = f"keyspan connect {self.name}" + (" --api-key" if self.entry.way is AuthMethod.KEY else "")
        return Action(ActionKind.SIGN_IN, self.name, "sign in", command)

    @property
    def drop_provider(self) -> Action:
        """The action of using it with no catalog entry."""
        command = f"keyspan add {self.name} --provider {NO_PROVIDER}"
        return Action(ActionKind.DROP_PROVIDER, self.name, "go on without it", command)

    @property
    def choose_space(self) -> Action:
        """The action of choosing its space."""
        return Action(ActionKind.CHOOSE_SPACE, self.name, "choose a space", f"keyspan space {self.name} ID")


def resolve_connection(name: str, entry: ConnectionConfig, providers: dict[str, Provider]) -> ResolvedConnection:
    """Pair a connection's entry with its provider's."""
    chosen = provider_id(providers, entry.provider, entry.url)
    return ResolvedConnection(name, entry, chosen, providers[chosen] if chosen else UNLISTED)


def resolve(target: str, options: Options, saved: Saved, providers: dict[str, Provider]) -> ResolvedConnection:
    """Return the connection that a name, provider or URL stands for, with `options` applied. It may be a new one."""
    name, entry = _find(target.strip(), saved, providers)
    if options.name is not None and options.name != name:
        name = check_name(options.name)
        if name in saved and not same_server(saved[name].url, entry.url):
            raise Problem(f"The name '{name}' is taken by another server.", "Choose another, or remove that one.")
        entry = saved.get(name) or ConnectionConfig(url=entry.url, provider=entry.provider)
    changes = {key: value for key, value in msgspec.structs.asdict(options).items() if value is not None}
    changes.pop("name", None)
    if options.scopes is not None:
        changes["scopes"] = " ".join(options.scopes).split() or None
    if KEY_SLOT in entry.url:
        changes.setdefault("way", AuthMethod.KEY)
    entry = msgspec.structs.replace(entry, **changes)
    entry.check()
    config = resolve_connection(name, entry, providers)
    if entry.way is AuthMethod.KEY and (refusal := config.provider.key.refusal):
        raise Problem(refusal, "Connect without a key, and sign in with your browser.")
    return config


def _find(target: str, saved: Saved, providers: dict[str, Provider]) -> tuple[str, ConnectionConfig]:
    if target in saved:
        return target, saved[target]
    if (provider := providers.get(target.lower())) and provider.url:
        entry = ConnectionConfig(url=provider.url, provider=target.lower())
    elif "://" in target:
        entry = ConnectionConfig(url=check_url(target))
        if split_key(entry.url)[1]:
            raise Problem(
                "That URL holds a key, which belongs in the keychain.",
                "Connect to it in Keyspan, then use the connection's name.",
            )
    elif "." in target or "/" in target or ":" in target:
        raise Problem(f"'{shown(target)}' is not a whole URL.", f"Type it as: {shown(with_scheme(target))}")
    else:
        raise Problem(
            f"'{one_line(target)}' is not a connection, a provider or a URL.{suggestion(target, [*saved, *providers])}",
            "See `keyspan list` and `keyspan providers`, or give a URL such as https://example.com/mcp.",
        )
    # With several accounts on one server, its URL keeps meaning the first.
    urls = provider.urls if provider and provider.url else [entry.url]
    for name, other in saved.items():
        if any(same_server(other.url, url) for url in urls):
            return name, other
    return check_name(
        unused_name(provider_id(providers, entry.provider, entry.url) or name_for(entry.url), saved)
    ), entry
