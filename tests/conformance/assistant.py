"""The client that the conformance suite runs: an assistant whose only way to the server is the real bridge.

Usage: python -m tests.conformance.assistant VERSION URL
"""

import json
import os
import secrets
import socket
import sys
from pathlib import Path

from keyspan.ipc.client import Client
from keyspan.ipc.requests import Add, Remove, SetRules
from keyspan.model import AuthMethod, Options, Rule, Secrets
from keyspan.system.programs import executable
from tests.support.assistant import MODERN, Assistant

SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
UNSUPPORTED_VERSION = -32022


def main(version, url):
    name = f"scenario-{secrets.token_hex(4)}"
    with Client() as hub:
        hub.submit(as_the_user_adds_it(name, url)).result()
        hub.submit(SetRules(name, {"*": Rule.ALLOW})).result()
        assistant = Assistant(
            [executable("keyspan-bridge"), name],
            os.environ,
            Path.home() / f"{name}.log",
            version=version,
            capabilities={"elicitation": {}, "roots": {}, "sampling": {}},
        )
        assistant.handlers["elicitation/create"] = fill_in
        try:
            greet(assistant)
            use(assistant)
        finally:
            assistant.close()
            sys.stdout.buffer.writelines(assistant.lines)
            hub.submit(Remove(name)).result()


def as_the_user_adds_it(name, url):
    options = Options(
        name=name,
        way=AuthMethod.CLIENT_CREDENTIALS if "client-credentials" in SCENARIO else None,
        client_id=CONTEXT.get("client_id"),
        redirect_uri=free_redirect_uri() if SCENARIO in ("auth/basic-cimd", "auth/pre-registration") else None,
        client_metadata_url="https://conformance-test.local/client-metadata.json" if "cimd" in SCENARIO else None,
    )
    return Add(
        url, options, Secrets(client_secret=CONTEXT.get("client_secret"), private_key=CONTEXT.get("private_key_pem"))
    )


def free_redirect_uri():
    """The default one has a fixed port, which tests that run side by side would fight over."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"http://127.0.0.1:{probe.getsockname()[1]}/callback"


def greet(assistant):
    """A modern one never falls back to `initialize`, which would leave its own era untested."""
    if assistant.version != MODERN:
        assistant.handshake()
    elif assistant.request("server/discover").get("error", {}).get("code") == UNSUPPORTED_VERSION:
        assistant.request("server/discover")


def use(assistant):
    tools = assistant.tools()
    for name, arguments in calls_for(tools):
        call(assistant, {"name": name, "arguments": arguments})
    if SCENARIO == "http-standard-headers":
        for resource in assistant.result("resources/list")["resources"]:
            assistant.result("resources/read", {"uri": resource["uri"]})
        for prompt in assistant.result("prompts/list")["prompts"]:
            assistant.result("prompts/get", {"name": prompt["name"]})


def calls_for(tools):
    if "toolCalls" in CONTEXT:
        return [(wanted["name"], wanted["arguments"]) for wanted in CONTEXT["toolCalls"]]
    if SCENARIO == "json-schema-2020-12-preservation":
        return [("json_schema_echo", {"schema": tools["json_schema_2020_12_tool"]["inputSchema"]})]
    if SCENARIO == "json-schema-ref-no-deref":
        return []
    return [(name, example(tool["inputSchema"])) for name, tool in tools.items()]


def call(assistant, params):
    result = assistant.result("tools/call", params)
    while result.get("resultType") == "input_required":
        given = {name: fill_in(asked["params"]) for name, asked in result["inputRequests"].items()}
        state = {name: result[name] for name in ["requestState"] if name in result}
        result = assistant.result("tools/call", params | state | {"inputResponses": given})


def fill_in(question):
    return {"action": "accept", "content": example(question["requestedSchema"])}


def example(schema):
    samples = {"number": 2, "integer": 2, "boolean": True}
    return {
        name: field.get("default", samples.get(field.get("type"), "text"))
        for name, field in schema.get("properties", {}).items()
    }


if __name__ == "__main__":
    main(*sys.argv[1:])
