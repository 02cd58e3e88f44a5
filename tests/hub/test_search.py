import json

import pytest
from msgspec import Raw

from keyspan.hub.serve.search import rank
from keyspan.mcp.tools import Tool
from tests.support.server import tool

OFFERED = {
    "tracker": {
        "list_issues": "List the issues of a team.",
        "get_issue": "Return one issue with its comments.",
        "create_issue": "Create an issue.",
        "create_issue_label": "Create a label that an issue can have.",
        "update_issue": "Set an issue's title, state or assignee.",
        "list_comments": "List the comments on an issue.",
        "createComment": "Comment on an issue.",
    },
    "wiki": {
        "search": "Search all pages for words.",
        "pages-create": "Create a page. To create an issue, use a tracker.",
        "pages-purge": "Permanently remove a page from the trash.",
        "comments-create": "Comment on a page.",
        "getPageURLs": "Return a page's addresses.",
        "translate": "翻译页面",
    },
}
TOOLS = [
    (integration, Tool(Raw(json.dumps(tool(name, None, description)))))
    for integration, tools in OFFERED.items()
    for name, description in tools.items()
]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("create issue", "create_issue"),
        ("creating issues", "create_issue"),
        ("add a new issue", "create_issue"),
        ("show me all of my issues", "list_issues"),
        ("change the assignee", "update_issue"),
        ("delete a page", "pages-purge"),
        ("add a comment in the wiki", "comments-create"),
        ("add a comment in the tracker", "createComment"),
        ("find pages", "search"),
        ("page url", "getPageURLs"),
        ("CREATE_ISSUE_LABEL", "create_issue_label"),
        ("翻译", "translate"),
    ],
)
def test_the_tool_that_was_meant_comes_first(query, best):
    assert rank(query, TOOLS)[0][1].name == best


@pytest.mark.parametrize("query", ["zebra", "of the", "(.*"])
def test_words_that_say_nothing_of_a_tool_match_nothing(query):
    assert rank(query, TOOLS) == []
