import os
import subprocess
import sys

import pytest

from keyspan import __version__
from keyspan.cli.root import keyspan as group
from keyspan.system.programs import executable
from tests.support.programs import linux_only, needs


def test_the_version_is_printed_by_the_command_and_by_the_module(keyspan):
    assert keyspan.run("--version").stdout == f"keyspan {__version__}\n"
    assert keyspan.run("-m", "keyspan", "--version", program=sys.executable).stdout == f"keyspan {__version__}\n"


def test_every_command_has_help_and_none_starts_the_hub(keyspan):
    for name in group.commands:
        assert keyspan.run(name, "--help").stdout.startswith(f"Usage: keyspan {name} ")
    assert keyspan.hub_pid() is None


@linux_only
def test_with_no_display_it_points_to_the_command_line(keyspan):
    assert "keyspan --help" in keyspan.run(code=1).stderr


@pytest.mark.parametrize(
    ("arguments", "code", "meant"),
    [
        (["conect"], 2, "connect"),
        (["list", "--jsno"], 2, "--json"),
        (["config", "get", "keyfile"], 2, "key-file"),
        (["install", "cursr"], 1, "Did you mean 'cursor'?"),
    ],
)
def test_a_mistyped_word_gets_a_suggestion(keyspan, arguments, code, meant):
    done = keyspan.run(*arguments, code=code)

    assert meant in done.stderr
    assert done.stdout == ""


def test_a_mistyped_connection_gets_a_suggestion_from_every_command(keyspan, demo):
    commands = ["tools", "space", "rule", "revoke", "remove", "doctor", "snippet", "connect", "scopes"]
    for arguments in [*([name, "dmeo"] for name in commands), ["call", "dmeo", "x"], ["install", "zed", "dmeo"]]:
        assert "Did you mean 'demo'?" in keyspan.run(*arguments, code=1).stderr, arguments


def test_a_mistake_in_the_config_is_not_taken_for_an_unknown_name(keyspan):
    keyspan.config.write_text("[connections.demo")

    for arguments in (["rule", "demo"], ["snippet", "demo"], ["install", "zed", "demo"]):
        assert "config.toml has a mistake" in keyspan.run(*arguments, code=1).stderr, arguments


def test_an_empty_glob_is_wrong_usage(keyspan):
    assert "GLOB is empty" in keyspan.run("rule", "demo", "", "deny", code=2).stderr


@linux_only
def test_output_that_cannot_be_written_gets_a_plain_error(keyspan):
    done = keyspan.run("-c", '"$0" assistants >/dev/full', executable("keyspan"), program="sh", code=None)

    assert done.returncode
    assert "No space left" in done.stderr


def test_listing_imports_nothing_slow(keyspan, demo):
    imports = keyspan.run("list", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}

    assert "keyspan.ipc.client" in modules
    assert not modules & {"rich", "asyncio", "mcp", "PySide6", "tomlkit", "keyspan.assistants"}


def complete(line):
    script = f"""eval "$(keyspan completion bash)"; read -a COMP_WORDS <<<"{line}"
    COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _keyspan_completion keyspan; echo "${{COMPREPLY[@]}}" """
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return subprocess.check_output([needs("bash"), "-c", script], env=os.environ | {"PATH": path}, text=True).split()


@linux_only
def test_bash_completes_commands_and_names_and_starts_no_hub(keyspan, demo):
    assert complete("keyspan rev") == ["review", "revoke"]
    assert complete("keyspan install cu") == ["cursor"]
    assert complete("keyspan tools d") == ["demo"]
    assert complete("keyspan connect dem") == ["demo"]
    assert complete("keyspan call demo who") == ["whoami"]
    assert complete("keyspan access demo tr") == ["trust"]
    assert complete("keyspan rule demo x deny --for cu") == complete("keyspan tools demo --for cu") == ["cursor"]
    assert complete("keyspan review demo --read sor") == ["sort_notes"]
    assert complete("keyspan pause d") == ["demo"]
    assert complete("keyspan space demo t") == ["team"]
    assert complete("keyspan install cursor demo --space t") == complete("keyspan connect demo --space t") == ["team"]

    keyspan.stop_hub()
    assert complete("keyspan tools d") == []
    assert keyspan.hub_pid() is None
