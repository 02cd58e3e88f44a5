"""A client in a mount namespace where Keyspan's home is read-only, as an assistant's sandbox makes it."""

import json
import os
import shutil
import subprocess
from unittest import mock

import pytest

from keyspan.errors import Problem
from keyspan.ipc import proof
from keyspan.ipc.client import Client
from keyspan.ipc.requests import Answer, ChooseSpace, GetConnection, Role, SetAccess, SetPaused, SetRules, Status, Watch
from keyspan.model import Access, Choice, Rule
from keyspan.system.programs import executable
from tests.support.assistant import Assistant, refusal, text_of
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.process
READ_ONLY = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'


@pytest.fixture
def sandboxed(keyspan):
    """Returns a command line that runs one of Keyspan's programs in the sandbox."""
    sandbox = ["unshare", "--map-root-user", "--mount", "sh", "-c", READ_ONLY, str(keyspan.home)]
    if not shutil.which("unshare") or subprocess.run([*sandbox, "true"], capture_output=True).returncode:
        pytest.skip("mount namespaces are not available")
    return lambda program, *arguments: [*sandbox, executable(program), *arguments]


@pytest.fixture
def run(sandboxed):
    def run(*arguments, **variables):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": PATIENCE}
        return subprocess.run(sandboxed("keyspan", *arguments), env=os.environ | variables, **options)

    return run


def test_it_can_list_and_call_but_change_nothing_and_is_told_why(keyspan, guarded, run):
    before, pid = keyspan.config.read_text(), keyspan.hub_pid()

    assert run("call", "demo", "read", HTTP_PROXY="http://127.0.0.1:9", BROWSER="evil").stdout.strip() == "ran"
    assert len(json.loads(run("tools", "demo", "--json").stdout)) == 4
    for command in (
        "rule demo write allow",
        "config set proxy none",
        "log",
        "add http://127.0.0.1:9/mcp",
        "hub stop",
    ):
        done = run(*command.split())
        assert (command, done.returncode, "sandbox" in done.stderr) == (command, 1, True)

    assert (keyspan.config.read_text(), keyspan.hub_pid()) == (before, pid)
    assert not any(word in (keyspan.home / "desktop.json").read_text() for word in ("evil", "127.0.0.1:9"))


def test_it_can_neither_answer_its_own_prompt_nor_pass_for_a_trusted_assistant(keyspan, guarded, sandboxed, tmp_path):
    keyspan.ask(SetAccess("demo", Access.TRUST, "codex"))
    keyspan.ask(SetRules("demo", {"write": Rule.ALLOW}, assistant="codex"))
    command = sandboxed("keyspan-bridge", "demo", "--as", "codex")
    assistant = Assistant(command, os.environ, tmp_path / "stderr", capabilities={"elicitation": {}})
    assistant.handlers["elicitation/create"] = lambda _: {"action": "accept", "content": {"choice": Choice.ALWAYS}}
    try:
        assistant.handshake()
        assert text_of(assistant.call("read")) == "ran"
        assert "sandbox" in refusal(assistant.call("write"))
        assert keyspan.ask(GetConnection("demo")).assistants == ["test-assistant (unverified)"]

        assert keyspan.control("approver").decide(assistant.start_call("write"), Choice.ONCE) == "ran"
        keyspan.ask(SetAccess("demo", Access.OFF, "zed"))
        assert "off" in refusal(assistant.call("read"))
    finally:
        assistant.close()
    assert (assistant.server_requests, keyspan.ask(Status()).grants) == ([], [])
    assert not list((keyspan.home / "run").glob("proof-*"))


def test_its_own_pin_reaches_no_other_space(keyspan, spaced, sandboxed, tmp_path):
    keyspan.ask(ChooseSpace("demo", "s1"))
    assistant = Assistant(sandboxed("keyspan-bridge", "demo", "--space", "s2"), os.environ, tmp_path / "stderr")
    try:
        assistant.handshake()
        assert "sandbox" in refusal(assistant.call("read"))
    finally:
        assistant.close()
    assert spaced.calls("read") == []


def test_a_client_with_no_proof_or_a_used_one_is_shown_no_prompt_and_can_answer_none(keyspan, guarded):
    approver, used = keyspan.control("approver"), proof.make()
    keyspan.assistant("demo").start_call("write")
    [prompt] = approver.prompts()
    proof.take(used)

    for secret in ("", used):
        with mock.patch.object(proof, "make", return_value=secret), Client() as client:
            assert client.ask(Status()).approvals == []
            for request in (Answer(prompt.id, Choice.ONCE), Watch(Role.APPROVER), SetPaused(paused=False)):
                with pytest.raises(Problem, match="sandbox"):
                    client.ask(request)
    assert guarded.calls("write") == []
