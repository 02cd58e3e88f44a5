"""Finds assistants' own remote entries, makes connections from them, and points the entries at Keyspan."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from keyspan.assistants import mcp_remote
from keyspan.assistants.catalog import Assistant
from keyspan.assistants.config_file import ConfigFile, EntryId, as_dict, changed_meanwhile
from keyspan.assistants.entries import as_strings, bridge_arguments, bridge_entry, command_line, short_name
from keyspan.assistants.install_record import editing_record, read_record
from keyspan.assistants.plans import Plan
from keyspan.assistants.remote_entry import RemoteEntry, RemoteEntryBuilder
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import Add, SetRules, Status
from keyspan.ipc.views import ConnectionView, State
from keyspan.model import AuthMethod, Options, Rule, unused_name
from keyspan.urls import same_server


@dataclass(frozen=True, kw_only=True)
class ImportResult:
    """The connection that was made from an entry, or why none was."""

    remote: RemoteEntry
    connection: ConnectionView | None = None
    problem: str = ""


def remotes_in(file: ConfigFile) -> list[RemoteEntry]:
    """Return the file's entries that reach a remote server without Keyspan."""
    found = (_read_entry(file.assistant, entry_id, entry) for entry_id, entry in file.servers.items())
    return [remote for remote in found if remote]


def import_remotes(hub: Client, remotes: Sequence[RemoteEntry]) -> list[ImportResult]:
    """Make a connection for each entry, with its keys in the keychain. No assistant's file changes.

    Entries that are alike share a connection. No other connection's credential is ever replaced.
    """
    results: list[ImportResult] = []
    for remote in remotes:
        try:
            connection = _connection_for(hub, remote, remotes, results)
        except Problem as problem:
            results.append(ImportResult(remote=remote, problem=str(problem)))
            continue
        with editing_record() as record:
            record.imported.setdefault(_record_key(remote), {})[remote.id.name] = connection.name
        results.append(ImportResult(remote=remote, connection=connection))
    return results


def plan_swap(assistant: Assistant, results: Sequence[ImportResult]) -> Plan:
    """Plan to point the imported entries at Keyspan. They keep their names, so the assistant's permissions hold."""
    file = ConfigFile.read(assistant)
    current = remotes_in(file)
    wanted, warnings, removes_keys = {}, [], False
    for result in results:
        remote, connection = result.remote, result.connection
        if remote.assistant != assistant or connection is None:
            continue
        if remote not in current:
            raise changed_meanwhile(file.path)
        if remote.lacks_key and not connection.is_connected:
            warnings.append(
                f"'{remote.name}' stays as it is, since Keyspan lacks its key. "
                f"Connect {connection.name}, then import again."
            )
            continue
        kept = _without_server(assistant, file.servers[remote.id])
        wanted[remote.id] = bridge_entry(assistant, remote.id.name, bridge_arguments(connection.name), kept)
        removes_keys |= remote.has_keys
    return Plan(file, wanted, warnings, removes_keys=removes_keys)


def _connection_for(
    hub: Client, remote: RemoteEntry, remotes: Sequence[RemoteEntry], done: Sequence[ImportResult]
) -> ConnectionView:
    """Return the one existing connection that fits the entry, or else add one."""
    if remote.problem:
        raise Problem(remote.problem)
    connections = hub.ask(Status()).connections
    candidates = {found.name: found for found in connections if same_server(found.url, remote.url)}
    earlier = read_record().imported.get(_record_key(remote), {})
    if known := candidates.get(earlier.get(remote.id.name, "")):
        return _update_secrets(hub, known, remote)

    # Two entries in one assistant may be two accounts, so one never gets the other's connection.
    siblings = [each for each in remotes if each.assistant == remote.assistant and each.id.name != remote.id.name]
    made = [(each.remote, each.connection.name) for each in done if each.connection]
    reserved = {*earlier.values(), *(name for source, name in made if source in siblings)}
    reserved |= {_name_for(sibling) for sibling in siblings if _alike(sibling, remote)}
    made_from_alike = {name for source, name in made if _alike(source, remote)}
    is_plain = remote.options == Options() and not (remote.has_keys or remote.lacks_key or remote.hidden_tools)
    for fitting in (made_from_alike, candidates.keys() if is_plain else set()):
        free = (fitting & candidates.keys()) - reserved
        if len(best := free & {_name_for(remote)} or free) == 1:
            return candidates[best.pop()]

    name = unused_name(_name_for(remote), {found.name.lower() for found in connections})
    connection = hub.ask(Add(remote.url, replace(remote.options, name=name), remote.secrets))
    if remote.hidden_tools:
        hub.ask(SetRules(connection.name, dict.fromkeys(remote.hidden_tools, Rule.DENY)))
    return connection


def _update_secrets(hub: Client, connection: ConnectionView, remote: RemoteEntry) -> ConnectionView:
    """Store the entry's key again, since it may have changed or become readable since the last import."""
    if remote.has_keys and connection.state == State.NEW:
        return hub.ask(Add(connection.name, remote.options, remote.secrets))
    if remote.has_keys and connection.way == AuthMethod.KEY:
        return hub.ask(Add(connection.name, secrets=remote.secrets))
    return connection


def _alike(first: RemoteEntry, second: RemoteEntry) -> bool:
    settings = attrgetter("options", "secrets", "hidden_tools", "lacks_key")
    return same_server(first.url, second.url) and settings(first) == settings(second)


def _name_for(remote: RemoteEntry) -> str:
    return short_name(remote.id.name).lower()


def _record_key(remote: RemoteEntry) -> str:
    return "#".join(filter(None, (str(remote.assistant.path), remote.id.project)))


def _without_server(assistant: Assistant, entry: dict[str, Any]) -> dict[str, Any]:
    """Return the settings of an entry that are not about reaching its server, such as time-outs."""
    local, remote = assistant.entry, assistant.remote
    replaced = {
        *(local.command, local.args, local.env, *remote.url, remote.headers, remote.header_variables),
        *(remote.token, remote.token_variable, *remote.client_tables, *remote.client_settings, remote.resource),
        *(*remote.outside_keys, *remote.unsupported, *remote.unneeded),
    }
    return {key: value for key, value in entry.items() if key not in replaced}


def _read_entry(assistant: Assistant, entry_id: EntryId, entry: Any) -> RemoteEntry | None:
    if not isinstance(entry, dict):
        return None
    builder = RemoteEntryBuilder(assistant, entry_id, as_strings(entry.get(assistant.entry.env)))
    if (arguments := mcp_remote.arguments_of(command_line(assistant, entry))) is not None:
        mcp_remote.read_arguments(builder, arguments)
    elif url := next((entry[key] for key in assistant.remote.url if entry.get(key)), None):
        builder.url = str(url)
        _read_url_entry(builder, entry)
    else:
        return None
    for key in filter(entry.get, assistant.remote.unsupported):
        builder.skip(key)
    for key in filter(entry.get, assistant.remote.outside_keys):
        builder.skip_secret(key, "Keyspan reads keys only from the entry itself")
    return builder.build()


def _read_url_entry(builder: RemoteEntryBuilder, entry: dict[str, Any]) -> None:
    keys = builder.assistant.remote
    for name, value in as_strings(entry.get(keys.headers)).items():
        builder.add_header(name, value)
    for name, variable in as_strings(entry.get(keys.header_variables)).items():
        builder.add_header(name, f"${{{variable}}}")
    if token := entry.get(keys.token):
        builder.add_header("Authorization", f"Bearer {token}")
    if source := entry.get(keys.token_variable):
        builder.add_header("Authorization", f"Bearer ${{{source}}}")
    builder.add_client({key: entry[key] for key in keys.client_settings if entry.get(key)}, "the entry")
    if resource := entry.get(keys.resource):
        builder.options["resource"] = str(resource)
    for key in keys.client_tables:
        builder.add_client(as_dict(entry.get(key)), key)
