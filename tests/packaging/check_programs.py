"""What the frozen programs must do on every system."""

import shutil
import sys
from pathlib import Path

import pytest

from keyspan import __version__
from keyspan.system.programs import executable
from tests.packaging.frozen import notices_in
from tests.support.assistant import text_of


@pytest.mark.parametrize("name", ["keyspan", "keyspan-bridge", "keyspan-tray"])
def test_each_program_tells_its_version(keyspan, name):
    assert keyspan.run("--version", program=executable(name)).stdout == f"{name} {__version__}\n"


@pytest.mark.skipif(
    sys.platform != "linux", reason="Elsewhere there is always a display, and the demo waits in a window"
)
def test_the_demo_runs_to_its_end(keyspan):
    assert "That is the whole path" in keyspan.run("demo").stdout


def test_every_byte_of_a_large_message_crosses_the_bridge(keyspan, provider):
    keyspan.connect(provider)
    assistant = keyspan.assistant("demo")
    text = "line\nreturn\r\nend of file\x1a nul\x00 é 日本語 🔑 " * 50_000

    assert text_of(assistant.call("echo", {"text": text})) == text
    assert not any(line.endswith(b"\r\n") for line in assistant.lines)


def test_assistants_are_given_the_installed_bridge(keyspan):
    keyspan.run("add", "http://127.0.0.1:9/mcp", "--name", "notes")
    keyspan.run("install", "cursor", "notes", "--yes")

    written = (keyspan.user_home / ".cursor" / "mcp.json").read_text()
    assert executable("keyspan-bridge") in written.replace("\\\\", "\\")
    assert shutil.which(executable("keyspan-bridge"))


@pytest.mark.parametrize(
    ("title", "words"),
    [
        ("Python 3", "PYTHON SOFTWARE FOUNDATION LICENSE"),
        ("mcp ", "Permission is hereby granted"),
        ("keyring ", "Permission is hereby granted"),
        ("LGPL-3.0-only", "GNU LESSER GENERAL PUBLIC LICENSE"),
        ("GPL-3.0-only", "END OF TERMS AND CONDITIONS"),
        ("Others' code in Qt", "md4c"),
        ("Others' code in cryptography", "pyo3"),
        ("Unicode-3.0", "COPYRIGHT AND PERMISSION NOTICE"),
        ("icu,", "Unicode, Inc."),
        ("harfbuzz,", "Behdad Esfahbod"),
        ("openssl,", "Apache License"),
    ],
)
def test_the_notices_hold_the_licences_of_python_qt_and_the_libraries(title, words):
    libraries = Path(executable("keyspan")).parent / ("../Resources" if sys.platform == "darwin" else "_internal")
    [text] = [text for found, text in notices_in(libraries).items() if found.startswith(title)]

    assert words in text
