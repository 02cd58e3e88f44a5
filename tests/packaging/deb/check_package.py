"""The .deb in dist/, which scripts/test-deb has installed. These upgrade and remove it, and then put it back."""

import configparser
import importlib.util
import marshal
import re
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

import psutil
import pytest

from keyspan.ipc.requests import About
from tests.packaging.frozen import notices_in
from tests.support.assistant import text_of
from tests.support.installation import has_ended
from tests.support.programs import CHECKOUT
from tests.support.waiting import wait_until

PROGRAMS = Path("/usr/lib/keyspan")


def settled(assistant):
    """Wait until its bridge has loaded the rest of itself, which ends with the `json` module. For Linux."""
    bridge = psutil.Process(assistant.process.pid)
    wait_until(lambda: any("/_json." in file.path for file in bridge.memory_maps()), "the bridge to settle")
    return assistant


def run(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture
def deb():
    [path] = (CHECKOUT / "dist").glob("*.deb")
    return path


@pytest.fixture
def restored(deb):
    yield
    run("dpkg", "--install", deb)


@pytest.fixture
def next_deb(deb, tmp_path):
    """The same package as version 99.0.0, with a bridge that an older one would choke on if it loaded any of it."""
    tree = tmp_path / "next"
    run("dpkg-deb", "--raw-extract", deb, tree)
    control = tree / "DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version: .*", "Version: 99.0.0", control.read_text()))
    package = tree / "usr/lib/keyspan/_internal/keyspan"
    _compile(package / "__init__.pyc", "__version__ = '99.0.0'")
    _compile(package / "system/programs.pyc", _only_for_the_new_version(package / "system/programs.pyc"))
    run("dpkg-deb", "--build", "-Znone", tree, tmp_path / "next.deb")
    yield tmp_path / "next.deb"
    shutil.rmtree(tmp_path)


def _only_for_the_new_version(module):
    original = module.read_bytes()[16:]
    return f"import keyspan, marshal; assert keyspan.__version__ == '99.0.0'; exec(marshal.loads({original!r}))"


def _compile(module, source):
    module.write_bytes(importlib.util.MAGIC_NUMBER + bytes(12) + marshal.dumps(compile(source, module.name, "exec")))


def test_it_is_small_and_needs_neither_python_nor_gtk(deb):
    assert deb.stat().st_size <= 60_000_000
    assert not re.search("python|gtk", run("dpkg-deb", "--field", deb, "Depends"))


def test_every_user_can_read_it_and_only_root_can_change_it(deb):
    for line in run("dpkg-deb", "--contents", deb).splitlines():
        assert re.match(r"(lrwxrwxrwx|[d-]rw[x-]r-[x-]r-[x-]) root/root", line)


def test_the_desktop_entry_names_a_program_and_an_icon_that_exist():
    entry = configparser.ConfigParser()
    entry.read("/usr/share/applications/keyspan.desktop")

    assert Path("/usr/bin", entry["Desktop Entry"]["Exec"]).resolve() == PROGRAMS / "keyspan-tray"
    assert Path(f"/usr/share/icons/hicolor/scalable/apps/{entry['Desktop Entry']['Icon']}.svg").is_file()


def test_it_carries_the_licence_of_every_package_and_library_in_it():
    notices = notices_in(Path("/usr/share/doc/keyspan"))
    titles = {re.split("[ ,]", title)[0].lower() for title in notices}
    owners = metadata.packages_distributions()
    bundled = [path.name.partition(".")[0] for path in (PROGRAMS / "_internal").iterdir()]
    packages = {package.lower() for module in bundled for package in owners.get(module, ())} - {"keyspan"}
    [python] = (PROGRAMS / "_internal").glob("libpython*")
    python = python.name.partition(".so")[0]
    named = re.findall(r"[\w.+-]+", " ".join(re.findall(r"(?m)^Licence: (.*)", "".join(notices.values()))))

    assert {"aiohttp", "pyside6_essentials", "uvloop"} <= packages <= titles
    assert notices[f"{python}, from Debian"].strip() == Path(f"/usr/share/doc/{python}/copyright").read_text().strip()
    assert {"MIT", "Apache-2.0"} <= set(named) - {"AND", "OR", "WITH"} <= notices.keys()


def test_a_browser_does_not_inherit_the_bundled_libraries(keyspan, provider):
    seen = keyspan.folder / "environment"
    command = keyspan.browser.command
    command.write_text(command.read_text().replace("\n", f"\nenv >{seen}\n", 1))
    keyspan.run("connect", provider.url)

    assert f"{PROGRAMS}/_internal" not in re.sub(r"(?m)^_PYI_.*", "", seen.read_text())


def test_an_upgrade_goes_unnoticed_by_a_running_assistant(keyspan, provider, keychain, restored, next_deb):
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider, space="team")
    keyspan.run("rule", "demo", "delete_*", "deny")
    keyspan.stop_hub()
    keyspan.run("hub", "start")  # A hub that has yet to load its slow modules, and a bridge that did not start it.
    assistant = settled(keyspan.assistant("demo"))
    old_hub = keyspan.hub_pid()
    provider.store.expire_access_tokens()

    run("dpkg", "--install", next_deb)

    assert has_ended(old_hub)
    assert "Welcome" in text_of(assistant.call("list_notes"))
    assert keyspan.ask(About()).version == "99.0.0"
    assert keyspan.assistant("demo").call("delete_note", {"title": "Welcome"})["isError"]
    assert not provider.calls("delete_note")
    assert (len(keyspan.browser.tabs), provider.store.refreshes, provider.store.replays) == (1, 1, 0)


def test_removal_stops_the_hub_and_leaves_only_the_users_data(keyspan, provider, deb, restored):
    keyspan.connect(provider)
    assistant = settled(keyspan.assistant("demo"))
    hub = keyspan.hub_pid()
    files = [Path(name) for name in run("dpkg", "--listfiles", "keyspan").splitlines() if "keyspan" in name]

    run("dpkg", "--purge", "keyspan")

    assert has_ended(hub)
    assert [file for file in files if file.exists() or file.is_symlink()] == []
    assert "Reinstall Keyspan" in assistant.request("ping")["error"]["message"]
    run("dpkg", "--install", deb)
    assert text_of(assistant.call("echo", {"text": "back"})) == "back"
