"""The hub outlives an assistant's job, and stores a refresh before Windows ends it."""

import ctypes
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import psutil
import pytest
import win32api
import win32con
import win32gui
import win32job
import win32process

from tests.auth.faults import Hold
from tests.support.assistant import text_of
from tests.support.installation import has_ended
from tests.support.waiting import PATIENCE, wait_until

NO_BREAKAWAY, BREAKAWAY = 0, win32job.JOB_OBJECT_LIMIT_BREAKAWAY_OK
HI = {"text": "hi"}


@pytest.fixture
def shell():
    """Where there is no Explorer, as under wine, this process is the desktop's shell."""
    user32, made = ctypes.WinDLL("user32"), Future()
    if user32.GetShellWindow():
        yield
        return

    def run():
        window = win32gui.CreateWindow("STATIC", "", win32con.WS_POPUP, 0, 0, 0, 0, 0, 0, 0, None)
        made.set_result(user32.SetShellWindow(window))
        win32gui.PumpMessages()

    (thread := threading.Thread(target=run, daemon=True)).start()
    assert made.result(PATIENCE)
    yield
    win32api.PostThreadMessage(thread.native_id, win32con.WM_QUIT, 0, 0)
    thread.join()


def in_job(assistant, flags):
    """Hold its bridge in a job that kills its members as it closes, as Codex and the Python SDK do."""
    job = win32job.CreateJobObject(None, "")
    limits = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
    limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | flags
    win32job.SetInformationJobObject(job, win32job.JobObjectExtendedLimitInformation, limits)
    win32job.AssignProcessToJobObject(job, process(assistant.process.pid))
    return job


def process(pid):
    return win32api.OpenProcess(win32con.PROCESS_ALL_ACCESS, False, pid)


def hold_a_refresh(provider, assistant):
    hold = Hold()
    provider.fail("refresh_token", hold.wait)
    provider.store.expire_access_tokens()
    assistant.start_call("echo", HI)
    assert hold.arrived.wait(PATIENCE)
    return hold


def window_of(pid):
    windows = []
    win32gui.EnumWindows(lambda window, _: windows.append(window) or True, None)
    owned = (window for window in windows if win32process.GetWindowThreadProcessId(window)[1] == pid)
    return next((window for window in owned if win32gui.GetWindowText(window) == "Keyspan"), None)


@pytest.mark.parametrize("jobs", [[BREAKAWAY], [NO_BREAKAWAY], [NO_BREAKAWAY, BREAKAWAY]], ids=str)
def test_a_refresh_outlives_the_job_of_the_bridge_that_started_the_hub(keyspan, provider, shell, jobs):
    keyspan.connect(provider)
    assistant = keyspan.assistant("demo")
    jobs = [in_job(assistant, flags) for flags in jobs]
    keyspan.stop_hub()
    assistant.call("echo", HI)
    hub, hold = keyspan.hub_pid(), hold_a_refresh(provider, assistant)
    assert not any(win32job.IsProcessInJob(process(hub), job) for job in jobs)

    for job in jobs:
        job.Close()
    assistant.process.wait(PATIENCE)
    hold.release()

    assert text_of(keyspan.assistant("demo").call("echo", HI)) == "hi"
    assert (keyspan.hub_pid(), provider.store.refreshes, provider.store.replays) == (hub, 1, 0)
    assert psutil.Process(hub).environ()["KEYSPAN_HOME"] == str(keyspan.home)


@pytest.mark.skipif(ctypes.WinDLL("user32").GetShellWindow(), reason="This desktop has a shell")
def test_with_no_shell_the_hub_still_starts_in_a_job_that_it_cannot_leave(keyspan):
    keyspan.run("add", "http://127.0.0.1:9/mcp", "--name", "notes")
    assistant = keyspan.assistant("notes")
    job = in_job(assistant, NO_BREAKAWAY)
    keyspan.stop_hub()
    assistant.result("ping")
    hub = keyspan.hub_pid()

    job.Close()

    wait_until(lambda: has_ended(hub), "the job to end the hub")


@pytest.mark.parametrize("message", [win32con.WM_ENDSESSION, win32con.WM_CLOSE], ids=["sign-out", "taskkill"])
def test_windows_is_kept_waiting_until_a_refresh_is_stored(keyspan, provider, browser, message):
    keyspan.connect(provider)
    hub, hold = keyspan.hub_pid(), hold_a_refresh(provider, keyspan.assistant("demo"))
    window = wait_until(lambda: window_of(hub), "the hub's window")
    assert win32gui.SendMessage(window, win32con.WM_QUERYENDSESSION, 0, 0)

    with ThreadPoolExecutor() as pool:
        told = pool.submit(win32gui.SendMessage, window, message, True, 0)
        try:
            wait_until(lambda: not keyspan.hub_pid(), "the hub to stop listening")
            assert not told.done()
        finally:
            hold.release()
    wait_until(lambda: has_ended(hub), "the hub to stop")

    assert text_of(keyspan.assistant("demo").call("echo", HI)) == "hi"
    assert (len(browser.tabs), provider.store.refreshes, provider.store.replays) == (1, 1, 0)


def test_a_cancelled_sign_out_leaves_the_hub_running(keyspan):
    keyspan.run("hub", "start")
    hub = keyspan.hub_pid()

    win32gui.SendMessage(wait_until(lambda: window_of(hub), "the hub's window"), win32con.WM_ENDSESSION, False, 0)

    assert keyspan.hub_pid() == hub
