"""Turns assistants' own remote entries into connections, and points the entries at them."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from keyspan.assistants.catalog import Assistant
from keyspan.assistants.config_file import ConfigFile, changed_meanwhile
from keyspan.assistants.entries import bridge_arguments, bridge_entry, short_name
from keyspan.assistants.ledger import changing_ledger, read_ledger
from keyspan.assistants.plans import Plan, plan
from keyspan.assistants.remote import Remote
from keyspan.assistants.remote_entries import remotes_in, without_server
from keyspan.channel.client import Client
from keyspan.channel.names import unused_name
from keyspan.channel.requests import Add, Options, SetRules, Status
from keyspan.channel.views import ConnectionView, Rule, State, Way
from keyspan.errors import Problem
from keyspan.text import one_line


@dataclass(frozen=True, kw_only=True)
class Imported:
    remote: Remote
    connection: ConnectionView | None = None
    problem: str = ""
    """Why there is no connection."""


def import_remotes(hub: Client, remotes: Sequence[Remote]) -> list[Imported]:
    """Make a connection for each, with its keys in the keychain. No assistant's file changes.

    Entries that are alike share a connection. No other connection's credential is ever replaced.
    """
    results: list[Imported] = []
    for remote in remotes:
        twins = (done.connection for done in results if done.connection and _alike(done.remote, remote))
        try:
            connection = next(twins, None) or _connection_for(hub, remote)
        except Problem as problem:
            results.append(Imported(remote=remote, problem=str(problem)))
            continue
        with changing_ledger() as ledger:
            ledger.imported.setdefault(str(remote.assistant.path), {})[remote.name] = connection.name
        results.append(Imported(remote=remote, connection=connection))
    return results


def plan_swap(assistant: Assistant, results: Sequence[Imported]) -> Plan:
    """Point this assistant's imported entries at Keyspan. They keep their names, so its own permissions still hold."""
    file = ConfigFile.read(assistant)
    current = remotes_in(file)
    wanted, warnings, removes_keys = {}, [], False
    for result in results:
        remote, connection = result.remote, result.connection
        if remote.assistant != assistant or connection is None:
            continue
        if remote not in current:
            raise changed_meanwhile(file.path)
        if remote.lacks_key and connection.state != State.CONNECTED:
            warnings.append(
                f"'{one_line(remote.name)}' stays as it is, since Keyspan lacks its key. "
                f"Connect {connection.name}, then import again."
            )
            continue
        kept = without_server(assistant, file.servers[remote.name])
        wanted[remote.name] = bridge_entry(assistant, remote.name, bridge_arguments(connection.name), kept)
        removes_keys |= remote.has_keys
    return plan(file, wanted, warnings, removes_keys=removes_keys)


def _alike(one: Remote, other: Remote) -> bool:
    """Two entries of one assistant are never alike: the user keeps both for a reason, such as two accounts."""
    settings = [(each.url, each.options, each.secrets, each.hidden_tools, each.lacks_key) for each in (one, other)]
    return one.assistant != other.assistant and settings[0] == settings[1]


def _connection_for(hub: Client, remote: Remote) -> ConnectionView:
    if remote.obstacle:
        raise Problem(remote.obstacle)
    connections = hub.ask(Status()).connections
    same_server = {found.name: found for found in connections if found.url.rstrip("/") == remote.url.rstrip("/")}
    earlier = read_ledger().imported.get(str(remote.assistant.path), {})
    if remote.name in earlier and earlier[remote.name] in same_server:
        known = same_server[earlier[remote.name]]
        # The file's key may be newer than the one that came from it before.
        return hub.ask(Add(known.name, secrets=remote.secrets)) if known.way == Way.KEY and remote.has_keys else known
    name = short_name(remote.name).lower()
    if remote.options == Options() and not (remote.has_keys or remote.lacks_key or remote.hidden_tools):
        free = {key: found for key, found in same_server.items() if key not in earlier.values()}
        if name in free or len(free) == 1:
            return free.get(name) or next(iter(free.values()))
    name = unused_name(name, {found.name.lower() for found in connections})
    connection = hub.ask(Add(remote.url, replace(remote.options, name=name), remote.secrets))
    if remote.hidden_tools:
        hub.ask(SetRules(connection.name, dict.fromkeys(remote.hidden_tools, Rule.DENY)))
    return connection
