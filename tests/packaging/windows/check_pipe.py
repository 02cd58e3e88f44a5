"""The hub's named pipe, and how it starts and stops as a Windows process."""

import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import win32api
import win32file
import win32security

from keyspan.ipc.client import Client
from keyspan.ipc.named_pipe import NAME_FILE
from keyspan.ipc.requests import About
from keyspan.ipc.stream import Stream
from keyspan.system.programs import executable
from tests.support.assistant import text_of
from tests.support.installation import has_ended
from tests.support.waiting import PATIENCE

WINDOWED = 2


def open_pipe(keyspan, access):
    name = (keyspan.home / "run" / NAME_FILE).read_text().splitlines()[0]
    return win32file.CreateFile(name, access, 0, None, win32file.OPEN_EXISTING, 0, None)


def test_only_this_user_is_granted_the_pipe(keyspan):
    keyspan.run("hub", "start")
    token = win32security.OpenProcessToken(win32api.GetCurrentProcess(), win32security.TOKEN_QUERY)
    user, _ = win32security.GetTokenInformation(token, win32security.TokenUser)

    pipe = open_pipe(keyspan, win32file.GENERIC_READ)
    descriptor = win32security.GetKernelObjectSecurity(pipe, win32security.DACL_SECURITY_INFORMATION)
    pipe.Close()

    grants = descriptor.GetSecurityDescriptorDacl()
    assert [grants.GetAce(index)[-1] for index in range(grants.GetAceCount())] == [user]


def test_a_pipe_that_someone_else_owns_is_not_spoken_to(keyspan):
    keyspan.run("hub", "start")
    name_file = keyspan.home / "run" / NAME_FILE
    written = name_file.read_text()
    name_file.write_text(written + "1")  # Now the pipe's owner is not the user that the home names.

    with pytest.raises(PermissionError, match="another user's"):
        Stream()
    name_file.write_text(written)


def test_programs_that_start_together_share_one_hub(keyspan):
    def hub_pid(_):
        with Client() as client:
            return client.submit(About()).result(PATIENCE).pid

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(hub_pid, range(8)))) == 1


def test_clients_that_hang_up_at_once_do_not_stop_the_listener(keyspan):
    keyspan.run("hub", "start")
    hub = keyspan.hub_pid()
    for _ in range(50):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: Stream().close(), range(4)))

    assert keyspan.hub_pid() == hub


def test_closing_a_client_wakes_its_reader(keyspan):
    client = Client()
    client.close()

    client.closed.result(PATIENCE)


def test_the_hub_outlives_the_bridge_that_started_it_and_keeps_none_of_its_pipes(keyspan):
    keyspan.run("add", "http://127.0.0.1:9/mcp", "--name", "notes")
    keyspan.stop_hub()

    # This returns only once nothing holds the bridge's stdout and stderr.
    subprocess.run(
        [executable("keyspan-bridge"), "notes"], input=b"", capture_output=True, check=True, timeout=PATIENCE
    )

    assert keyspan.hub_pid()


def test_the_hub_is_no_descendant_of_the_bridge_that_started_it(keyspan):
    keyspan.run("add", "http://127.0.0.1:9/mcp", "--name", "notes")
    keyspan.stop_hub()

    bridge = psutil.Process(keyspan.assistant("notes").process.pid)

    assert [child.pid for child in bridge.children(recursive=True)] == []


def test_a_killed_hub_frees_its_lock_and_the_bridge_starts_another(keyspan, provider):
    keyspan.connect(provider)
    assistant = keyspan.assistant("demo")
    first = keyspan.hub_pid()

    keyspan.kill_hub()

    assert text_of(assistant.call("echo", {"text": "again"})) == "again"
    assert keyspan.hub_pid() != first


def test_stop_returns_once_the_hub_has_ended(keyspan):
    keyspan.run("hub", "start")
    hub = keyspan.hub_pid()

    keyspan.run("hub", "stop")

    assert has_ended(hub)


@pytest.mark.parametrize("name", ["keyspan-bridge", "keyspan-hub", "keyspan-tray"])
def test_a_program_that_others_start_asks_for_no_console(name):
    image = Path(executable(name)).read_bytes()
    [header] = struct.unpack_from("<I", image, 0x3C)

    assert struct.unpack_from("<H", image, header + 0x5C) == (WINDOWED,)
