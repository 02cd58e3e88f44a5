"""Supabase's catalog entry, on @supabase/mcp-server-supabase."""

import pytest

from keyspan.ipc.requests import ChooseSpace, Connect, Role
from keyspan.model import Choice, Options, Secrets
from tests.providers import makers
from tests.support.assistant import refusal, text_of

pytestmark = pytest.mark.slow

MIGRATION = {"name": "add_notes", "query": "create table notes (id int)"}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    details = dict.fromkeys(("organization_id", "organization_slug", "status", "created_at", "region"), "any")
    projects = [{"id": ref, "ref": ref, "name": f"The {ref} project", **details} for ref in ("production", "other")]
    replies = {f"/v1/projects/{project['id']}": project for project in projects}
    replies |= {"/v1/projects": projects, "/docs": {"data": {"schema": "type Query { schema: String }"}}}
    with makers.Backend(replies) as backend, makers.supabase(backend, tmp_path_factory.mktemp("supabase")) as url:
        yield backend, url


@pytest.fixture
def backend(served):
    served[0].requests.clear()
    return served[0]


@pytest.fixture
def connect(keyspan, served):
    def connect(query="", space=None):
        options = Options(name="supabase", provider="supabase")
        keyspan.ask(Connect(served[1] + query, options, Secrets(api_key="any-token"), space=space))
        return keyspan.assistant("supabase")

    return connect


def migrated(backend):
    return [request.split("/")[3] for request in backend.requests if request.endswith("/database/migrations")]


def test_a_branchs_migration_asks_can_be_allowed_and_never_lands_in_production(keyspan, backend, connect):
    assistant = connect(space="production")
    keyspan.run("rule", "supabase", "apply_migration", "allow")
    call = "apply_migration", MIGRATION | {"project_id": "branch"}
    assert "leave out" not in refusal(assistant.call(*call)).lower()

    approver = keyspan.control(Role.APPROVER)
    approver.decide(assistant.start_call(*call), Choice.DENY)
    assert migrated(backend) == []
    approver.decide(assistant.start_call(*call), Choice.SPACE)
    assistant.call(*call)
    assert migrated(backend) == ["branch", "branch"]


def test_get_project_asks_before_it_reads_another_project(backend, connect, approver):
    assistant = connect(space="production")
    assert "The production project" in text_of(assistant.call("get_project"))

    approver.decide(assistant.start_call("get_project", {"id": "other"}), Choice.DENY)
    assert "GET /v1/projects/other" not in backend.requests
    assert "The other project" in approver.decide(assistant.start_call("get_project", {"id": "other"}), Choice.ONCE)


def test_with_only_the_database_tools_a_project_is_chosen_by_its_id(keyspan, backend, connect):
    assistant = connect("?features=database")
    assert "No space has been chosen" in refusal(assistant.call("list_tables", {"project_id": "other"}))
    assert "chosen by its id" in keyspan.run("doctor", "supabase", code=1).stdout
    keyspan.ask(ChooseSpace("supabase", "production"))
    assert not assistant.call("list_tables").get("isError")
    assert backend.requests == ["POST /v1/projects/production/database/query"]
    keyspan.run("doctor", "supabase")


def test_a_read_only_url_for_one_project_needs_no_space(keyspan, backend, connect):
    assistant = connect("?project_ref=other&read_only=true")
    assert not assistant.call("list_tables").get("isError")
    select = "execute_sql", {"query": "select 1"}
    assert refusal(assistant.call(*select))  # The server marks it both read-only and destructive.
    keyspan.run("rule", "supabase", "execute_sql", "allow")
    assert not assistant.call(*select).get("isError")
    assert [request for request in backend.requests if "/v1/" in request] == [
        "POST /v1/projects/other/database/query"
    ] * 2
    keyspan.run("doctor", "supabase")
