"""Entries that hold in one project, which is where `claude mcp add` puts them by default."""

import json

import pytest

from keyspan.assistants import find, read_setup
from tests.assistants.files import SAMPLE_URL, backups, place

LOCAL = {"command": "other"}


def remote(key):
    return {"type": "http", "url": SAMPLE_URL, "headers": {"Authorization": f"Bearer {key}"}}


def in_projects(path):
    return {project: settings["mcpServers"] for project, settings in json.loads(path.read_bytes())["projects"].items()}


def place_projects(servers_by_project, **rest):
    projects = {project: {"mcpServers": servers, "lastCost": 0.5} for project, servers in servers_by_project.items()}
    return place("claude-code", json.dumps({"projects": projects, **rest}, indent=2))


@pytest.fixture
def swapped(keyspan):
    path = place_projects({"/a": {"wiki": remote("PLAIN-1"), "local": LOCAL}})
    keyspan.run("import", "--yes")
    return path


def test_each_is_swapped_where_it_stands_and_shares_a_connection_only_with_its_like(keyspan):
    keys = {"/a": "PLAIN-1", "C:/my code/日本語": "PLAIN-1", "/c": "PLAIN-2"}
    path = place_projects({project: {"wiki": remote(key), "local": LOCAL} for project, key in keys.items()})
    original = path.read_bytes()

    done = keyspan.run("import", "--yes")

    assert [servers["wiki"]["args"] for servers in in_projects(path).values()] == [
        [name, "--as", "claude-code"] for name in ("wiki", "wiki", "wiki-2")
    ]
    assert all(servers["local"] == LOCAL for servers in in_projects(path).values())
    assert json.loads(path.read_bytes()).keys() == {"projects"}
    assert [backup.read_bytes() for backup in backups(path)] == [original]
    assert "for C:/my code/日本語 @@" in done.stdout
    assert "PLAIN" not in done.stdout + done.stderr + path.read_text("utf-8")


def test_importing_again_gives_no_project_anothers_key(keyspan):
    path = place_projects({"/a": {"wiki": remote("PLAIN-1")}, "/b": {"wiki": remote("PLAIN-2")}})

    keyspan.run("import", "--no-swap")
    keyspan.run("import", "--swap")

    assert [servers["wiki"]["args"] for servers in in_projects(path).values()] == [
        [name, "--as", "claude-code"] for name in ("wiki", "wiki-2")
    ]


def test_the_doctor_repairs_one_and_does_not_miss_one_whose_project_has_gone(keyspan, swapped):
    correct = in_projects(swapped)
    place_projects({"/a": correct["/a"] | {"wiki": correct["/a"]["wiki"] | {"command": "keyspan-bridge"}}})

    assert "fixed  Claude Code: wiki (/a)" in keyspan.run("doctor", "--fix", code=None).stdout
    assert in_projects(swapped) == correct

    place_projects({})
    assert read_setup(find("claude-code")).dropped == ()


def test_installing_adds_an_entry_for_every_project_and_uninstalling_takes_both_out(keyspan, swapped):
    keyspan.run("install", "claude-code", "wiki", "--yes")
    assert keyspan.json("assistants")[0]["entries"] == {"wiki": "wiki", "wiki (/a)": "wiki"}

    keyspan.run("uninstall", "claude-code", "wiki", "--yes")
    assert in_projects(swapped) == {"/a": {"local": LOCAL}}
    assert json.loads(swapped.read_bytes())["mcpServers"] == {}


def test_a_projects_entry_that_would_hide_the_new_one_is_pointed_out(keyspan):
    keyspan.run("add", SAMPLE_URL, "--name", "wiki")
    place_projects({"/a": {"wiki": LOCAL}})

    assert "/a has an entry called 'wiki'" in keyspan.run("install", "claude-code", "wiki", "--yes").stderr


@pytest.mark.parametrize("projects", [None, [], {"/a": None, "/b": {"mcpServers": []}, "/c": {}}])
def test_projects_of_any_shape_are_passed_over(keyspan, projects):
    place("claude-code", json.dumps({"projects": projects, "mcpServers": {"wiki": remote("PLAIN-1")}}))

    assert [found.name for found in read_setup(find("claude-code")).remotes] == ["wiki"]
