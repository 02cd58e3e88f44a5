"""The review of unlabelled tools, measured on the makers' own lists with their labels taken off."""

import pytest

from keyspan.ipc.requests import Connect, ProposeReads
from keyspan.model import Options, Secrets
from tests.providers import makers
from tests.support.programs import linux_only

pytestmark = [pytest.mark.slow, linux_only]


def test_most_reads_are_proposed_and_no_write(keyspan, add_server, exit_stack, tmp_path_factory):
    docs = {"/docs": {"data": {"schema": "type Query { schema: String }"}}}
    backend, tools = exit_stack.enter_context(makers.Backend(docs)), []
    servers = {
        "sentry": makers.sentry(backend, tmp_path_factory.mktemp("sentry")),
        "supabase": makers.supabase(backend, tmp_path_factory.mktemp("supabase")),
        "playwright": makers.playwright(tmp_path_factory.mktemp("playwright")),
    }
    for name, server in servers.items():
        keyspan.ask(Connect(exit_stack.enter_context(server), Options(name=name), Secrets(api_key="any-token")))
        tools += keyspan.assistant(name).tools().values()
    reads = {tool["name"] for tool in tools if tool.pop("annotations").get("readOnlyHint")}
    add_server(tools)

    proposed = {tool.name for tool in keyspan.ask(ProposeReads("demo")) if tool.is_read}

    print(f"{len(proposed)} of {len(reads)} reads, among {len(tools)} tools; missed: {sorted(reads - proposed)}")
    assert proposed <= reads
    assert len(proposed) >= 0.8 * len(reads) > 0
