"""Finds the entries in an assistant's file that reach a remote server without Keyspan."""

from typing import Any

from keyspan.assistants import mcp_remote
from keyspan.assistants.catalog import Assistant
from keyspan.assistants.config_file import ConfigFile, Slot, table
from keyspan.assistants.entries import command_line, environment, strings
from keyspan.assistants.remote import Draft, RemoteEntry


def remotes_in(file: ConfigFile) -> list[RemoteEntry]:
    drafts = (_read(file.assistant, slot, entry) for slot, entry in file.servers.items())
    return [draft.finish() for draft in drafts if draft]


def without_server(assistant: Assistant, entry: dict[str, Any]) -> dict[str, Any]:
    """What is left of an entry without how it reaches its server: time-outs, switches and the like."""
    local, remote = assistant.entry, assistant.remote
    spent = {
        *(local.command, local.args, local.env, *remote.url, remote.headers, remote.header_variables),
        *(remote.token, remote.token_variable, *remote.client_tables, *remote.client_settings, remote.resource),
        *(*remote.outside_keys, *remote.unsupported, *remote.unneeded),
    }
    return {key: value for key, value in entry.items() if key not in spent}


def _read(assistant: Assistant, slot: Slot, entry: Any) -> Draft | None:
    if not isinstance(entry, dict):
        return None
    draft = Draft(assistant, slot, environment(assistant, entry))
    arguments = mcp_remote.arguments_of(command_line(assistant, entry))
    if arguments is not None:
        mcp_remote.read_arguments(draft, arguments)
    elif url := next((entry[key] for key in assistant.remote.url if entry.get(key)), None):
        draft.url = str(url)
        _read_url_entry(draft, entry)
    else:
        return None
    for key in filter(entry.get, assistant.remote.unsupported):
        draft.leave(key)
    for key in filter(entry.get, assistant.remote.outside_keys):
        draft.leave_key(key, "Keyspan reads keys only from the entry itself")
    return draft


def _read_url_entry(draft: Draft, entry: dict[str, Any]) -> None:
    keys = draft.assistant.remote
    for name, value in strings(entry.get(keys.headers)).items():
        draft.add_header(name, value)
    for name, variable in strings(entry.get(keys.header_variables)).items():
        draft.add_header(name, f"${{{variable}}}")
    if token := entry.get(keys.token):
        draft.add_header("Authorization", f"Bearer {token}")
    if source := entry.get(keys.token_variable):
        draft.add_header("Authorization", f"Bearer ${{{source}}}")
    draft.add_client({key: entry[key] for key in keys.client_settings if entry.get(key)}, "the entry")
    if resource := entry.get(keys.resource):
        draft.options["resource"] = str(resource)
    for key in keys.client_tables:
        draft.add_client(table(entry.get(key)), key)
