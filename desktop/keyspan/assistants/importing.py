"""Turns assistants' own remote entries into connections, and points the entries at them."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from keyspan.assistants.catalog import Assistant
from keyspan.assistants.config_file import ConfigFile, changed_meanwhile
from keyspan.assistants.entries import bridge_arguments, bridge_entry, short_name
from keyspan.assistants.ledger import changing_ledger, read_ledger
from keyspan.assistants.plans import Plan, plan
from keyspan.assistants.remote import RemoteEntry
from keyspan.assistants.remote_entries import remotes_in, without_server
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import Add, SetRules, Status
from keyspan.ipc.views import ConnectionView, State
from keyspan.model import AuthMethod, Options, Rule, unused_name


@dataclass(frozen=True, kw_only=True)
class ImportResult:
    remote: RemoteEntry
    connection: ConnectionView | None = None
    problem: str = ""
    """Why there is no connection."""

    @property
    def signed_in(self) -> bool:
        return self.connection is not None and self.connection.state in (State.CONNECTED, State.NEEDS_SPACE)


def import_remotes(hub: Client, remotes: Sequence[RemoteEntry]) -> list[ImportResult]:
    """Make a connection for each, with its keys in the keychain. No assistant's file changes.

    Entries that are alike share a connection. No other connection's credential is ever replaced.
    """
    results: list[ImportResult] = []
    for remote in remotes:
        try:
            connection = _connection_for(hub, remote, remotes, results)
        except Problem as problem:
            results.append(ImportResult(remote=remote, problem=str(problem)))
            continue
        with changing_ledger() as ledger:
            ledger.imported.setdefault(_ledger_key(remote), {})[remote.slot.name] = connection.name
        results.append(ImportResult(remote=remote, connection=connection))
    return results


def plan_swap(assistant: Assistant, results: Sequence[ImportResult]) -> Plan:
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
        if remote.lacks_key and not result.signed_in:
            warnings.append(
                f"'{remote.name}' stays as it is, since Keyspan lacks its key. "
                f"Connect {connection.name}, then import again."
            )
            continue
        kept = without_server(assistant, file.servers[remote.slot])
        wanted[remote.slot] = bridge_entry(assistant, remote.slot.name, bridge_arguments(connection.name), kept)
        removes_keys |= remote.has_keys
    return plan(file, wanted, warnings, removes_keys=removes_keys)


def _connection_for(
    hub: Client, remote: RemoteEntry, remotes: Sequence[RemoteEntry], done: Sequence[ImportResult]
) -> ConnectionView:
    if remote.problem:
        raise Problem(remote.problem)
    connections = hub.ask(Status()).connections
    same_server = {found.name: found for found in connections if found.url.rstrip("/") == remote.url.rstrip("/")}
    earlier = read_ledger().imported.get(_ledger_key(remote), {})
    if known := same_server.get(earlier.get(remote.slot.name, "")):
        return _updated(hub, known, remote)

    # An assistant has entries of two names for a reason, such as two accounts: one never gets the other's connection.
    rivals = [each for each in remotes if each.assistant == remote.assistant and each.slot.name != remote.slot.name]
    made = [(each.remote, each.connection.name) for each in done if each.connection]
    spoken_for = {*earlier.values(), *(name for source, name in made if source in rivals)}
    spoken_for |= {_name_for(rival) for rival in rivals if _settings(rival) == _settings(remote)}
    twins = {name for source, name in made if _settings(source) == _settings(remote)}
    is_plain = remote.options == Options() and not (remote.has_keys or remote.lacks_key or remote.hidden_tools)
    for fitting in (twins, same_server.keys() if is_plain else set()):
        free = (fitting & same_server.keys()) - spoken_for
        if len(meant := free & {_name_for(remote)} or free) == 1:
            return same_server[meant.pop()]

    name = unused_name(_name_for(remote), {found.name.lower() for found in connections})
    connection = hub.ask(Add(remote.url, replace(remote.options, name=name), remote.secrets))
    if remote.hidden_tools:
        hub.ask(SetRules(connection.name, dict.fromkeys(remote.hidden_tools, Rule.DENY)))
    return connection


def _updated(hub: Client, connection: ConnectionView, remote: RemoteEntry) -> ConnectionView:
    """The entry's key may be newer than when it was imported before, or readable only now."""
    if remote.has_keys and connection.state == State.NEW:
        return hub.ask(Add(connection.name, remote.options, remote.secrets))
    if remote.has_keys and connection.way == AuthMethod.KEY:
        return hub.ask(Add(connection.name, secrets=remote.secrets))
    return connection


def _settings(remote: RemoteEntry) -> tuple[object, ...]:
    return remote.url, remote.options, remote.secrets, remote.hidden_tools, remote.lacks_key


def _name_for(remote: RemoteEntry) -> str:
    return short_name(remote.slot.name).lower()


def _ledger_key(remote: RemoteEntry) -> str:
    return "#".join(filter(None, (str(remote.assistant.path), remote.slot.project)))
