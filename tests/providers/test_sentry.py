"""Sentry's catalog entry, on @sentry/mcp-server."""

import pytest

from keyspan.ipc.requests import ChooseSpace, Role
from keyspan.model import Choice
from tests.providers import makers
from tests.support.assistant import refusal, text_of

pytestmark = pytest.mark.slow

ORGANIZATIONS = [f"org-{number}" for number in range(1, 27)]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    replies = {"/api/0/organizations/": [{"id": slug, "slug": slug, "name": slug} for slug in ORGANIZATIONS]}
    for slug in ORGANIZATIONS:
        replies[f"/api/0/organizations/{slug}/teams/"] = [{"id": 1, "slug": f"team-of-{slug}", "name": "Team"}]
    with makers.Backend(replies) as backend, makers.sentry(backend, tmp_path_factory.mktemp("sentry")) as url:
        yield backend, url


@pytest.fixture
def backend(keyspan, served):
    backend, url = served
    keyspan.connect(url, "sentry", provider="sentry", space="org-1")
    backend.requests.clear()
    return backend


def wrapped(name, /, **arguments):
    return "execute_sentry_tool", {"name": name, "arguments": arguments}


def test_a_wrapped_read_runs_unasked_in_the_chosen_organization_even_if_the_listing_omits_it(keyspan, backend):
    assistant = keyspan.assistant("sentry")
    assert "team-of-org-1" in text_of(assistant.call(*wrapped("find_teams")))

    assert "org-26" not in [space.id for space in keyspan.connection("sentry").spaces]
    keyspan.ask(ChooseSpace("sentry", "org-26"))
    assert "team-of-org-26" in text_of(assistant.call(*wrapped("find_teams")))


def test_a_wrapped_call_reaches_another_organization_only_if_the_user_agrees(keyspan, backend):
    assistant = keyspan.assistant("sentry")
    issue = f"{backend.origin}/organizations/org-2/issues/1/"
    assert "org-2" in refusal(assistant.call(*wrapped("get_issue_activity", issueUrl=issue)))
    assert "org-2" in refusal(assistant.call("get_sentry_resource", {"url": issue}))

    approver = keyspan.control(Role.APPROVER)
    call = wrapped("find_teams", organizationSlug="org-2")
    approver.decide(assistant.start_call(*call), Choice.DENY)
    assert not [request for request in backend.requests if "org-2" in request]
    assert "team-of-org-2" in approver.decide(assistant.start_call(*call), Choice.ONCE)


def test_a_wrapped_change_meets_the_rules_and_the_prompt_under_its_own_name(keyspan, backend, approver):
    keyspan.run("rule", "sentry", "update_issue", "deny")
    assistant = keyspan.assistant("sentry")
    for name in ("update_issue", " update_issue\n"):  # The server trims the name.
        assert refusal(assistant.call(*wrapped(name, issueId="1", status="resolved")))

    call = assistant.start_call(*wrapped("create_team", name="Search"))
    assert approver.answer(Choice.DENY).tool.name == "create_team"
    assert call.result(30)["result"]["isError"]
    assert set(backend.requests) <= {"GET /api/0/organizations/"}
