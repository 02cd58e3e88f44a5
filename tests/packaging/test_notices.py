"""The build stops rather than leave a licence out. check_programs.py reads the notices of a real build."""

import runpy
from importlib import metadata

import pytest

from tests.support.programs import CHECKOUT

BILL = """\
PackageName: Gui_Attribution_md4c
PackageLicenseConcluded: MIT AND (Zlib OR LicenseRef-Own)
PackageCopyrightText: <text>Copyright A
Copyright B</text>
"""
QTS_OWN = (
    "LicenseRef-Own",
    "LicenseRef-Lcs-Telegraphics",
    "LicenseRef-BSD-3-Clause-with-PCRE2-Binary-Like-Packages-Exception",
)
STANDARD = ("MIT", "Zlib", "BSD-3-Clause", "LGPL-3.0-only", "GPL-3.0-only")


@pytest.fixture
def notices(tmp_path, monkeypatch):
    """Writes notices from the texts in `tmp_path`. Only a build has PyInstaller, so pytest stands in for it."""
    for name in ("qt", "spdx"):
        (tmp_path / name).mkdir()
    own = "".join(f"LicenseID: {name}\nExtractedText: <text>Terms of {name}</text>\n" for name in QTS_OWN)
    (tmp_path / "qt/qtbase.spdx").write_text(BILL + own)
    for name in STANDARD:
        (tmp_path / f"spdx/{name}.txt").write_text(f"Terms of {name}")
    find = metadata.distribution
    monkeypatch.setattr(metadata, "distribution", lambda name: find("pytest" if "pyinstaller" in name else name))
    return lambda *files: runpy.run_path(str(CHECKOUT / "packaging/notices.py"))["notices"](files, tmp_path)


def test_code_inside_qt_comes_with_its_owners_and_every_licence_that_it_names(notices):
    text = notices()

    assert "md4c\nCopyright A\nCopyright B\n" in text
    assert [name for name in (*STANDARD, *QTS_OWN) if f"Terms of {name}\n" not in text] == []


@pytest.mark.parametrize(("file", "words"), [("spdx/Zlib.txt", "Zlib.txt is missing"), ("qt/qtbase.spdx", "Qt's")])
def test_a_missing_text_stops_the_build(notices, tmp_path, file, words):
    (tmp_path / file).unlink()

    with pytest.raises(SystemExit, match=words):
        notices()


def test_a_library_of_unknown_origin_stops_the_build(notices):
    with pytest.raises(SystemExit, match=r"libstray\.so is bundled"):
        notices(("libstray.so", "/usr/lib/libstray.so", "BINARY"))
