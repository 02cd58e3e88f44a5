"""Writes the notices and the full licence texts of everything that an installer carries. A missing one is an error."""

import builtins
import json
import platform
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

_LICENCE_FILE = re.compile(r"\.dist-info/(licenses/|(.*/)?(LICEN[CS]E|COPYING|NOTICE))", re.IGNORECASE)
_OF_PYTHON = re.compile(
    r"(lib)?(python|bz2|crypto|expat|ffi|lzma|mpdec|sqlite|ssl|z\.|zlib|zstd)|vcruntime|msvcp|ucrtbase|api-ms-win-",
    re.IGNORECASE,
)
"""The shared libraries that come with Python. Microsoft's terms are in Python's own licence for Windows."""

_QT = """\
Qt, Qt for Python (PySide6) and Shiboken are copyright The Qt Company Ltd and other contributors. Keyspan uses them
unmodified, under the GNU Lesser General Public License, version 3, which is below as LGPL-3.0-only and GPL-3.0-only.
They are separate shared libraries, which you may replace. Their source is at https://download.qt.io/official_releases/.
Portions of this software are copyright The FreeType Project (https://freetype.org). All rights reserved.
"""


class _Component(NamedTuple):
    """Code that is compiled into something else. `licence` is an SPDX expression."""

    name: str
    owners: str
    licence: str


_UNLISTED = (
    _Component("Cocoa platform plugin", "Copyright (c) 2007-2008, Apple, Inc.", "BSD-3-Clause"),
    _Component("D3D12 Memory Allocator", "Copyright (c) Advanced Micro Devices, Inc.", "MIT"),
    _Component("Wintab API", "Copyright 1991-1998 by LCS/Telegraphics.", "LicenseRef-Lcs-Telegraphics"),
    _Component(
        "PCRE2",
        "Copyright (c) University of Cambridge, Philip Hazel and Zoltan Herczeg",
        "LicenseRef-BSD-3-Clause-with-PCRE2-Binary-Like-Packages-Exception",
    ),
)
"""What Qt's wheels hold besides that which its bill of materials for Linux lists."""


def notices(files: Iterable[tuple[str, str, str]], licences: Path) -> str:
    """Return the text for PyInstaller's (name, source, kind) entries. `licences` is what licences.py has collected."""
    distributions, system_libraries = _origins(files)
    sections = {f"Python {platform.python_version()}": _python_licence()}
    for library in system_libraries:
        sections |= _system_licence(library)
    sections |= {f"{each.name} {each.version}": _wheel_licence(each) for each in distributions}
    for file in sorted(licences.glob("libraries/*.txt")):
        sections[f"{file.stem}, where Qt, Python or a package above includes it"] = _read(file)

    bills = "\n".join(map(_read, sorted(licences.glob("qt/*.spdx"))))
    compiled_in = {"Qt": [*_in_qt(bills), *_UNLISTED]} | {each.name: list(_in_wheel(each)) for each in distributions}
    used = {"LGPL-3.0-only", "GPL-3.0-only"}
    for name, components in compiled_in.items():
        if components:
            entries = {f"{each.name}\n{each.owners}\nLicence: {each.licence}" for each in components}
            sections[f"Others' code in {name}, whose licences are below"] = "\n\n".join(sorted(entries))
            used |= {word for each in components for word in re.findall(r"[\w.+-]+", each.licence)}
    qts_own = dict(re.findall(r"(?s)LicenseID: (\S+).*?ExtractedText: <text>(.*?)</text>", bills))
    for name in sorted(used - {"AND", "OR", "WITH"}):
        sections[name] = qts_own.get(name) or _read(licences / "spdx" / f"{name}.txt")
    return "Keyspan includes the following software.\n" + "".join(_section(*each) for each in sections.items())


def _origins(files: Iterable[tuple[str, str, str]]) -> tuple[list[metadata.Distribution], list[Path]]:
    """Return the packages that the files come from, and the shared libraries that come from none."""
    by_module = metadata.packages_distributions()
    by_file = {Path(file.locate()): each.name for each in metadata.distributions() for file in each.files or ()}
    names, system_libraries = {"pyinstaller", "pyinstaller-hooks-contrib"}, []  # Their run-time hooks.
    for name, source, kind in files:
        names.update(by_module.get(Path(name).parts[0].partition(".")[0], ()))
        if owner := by_file.get(Path(source)):
            names.add(owner)
        elif kind == "BINARY":
            system_libraries.append(Path(source))
    return [metadata.distribution(name) for name in sorted(names - {"keyspan"}, key=str.lower)], system_libraries


def _python_licence() -> str:
    builtins.license.MAXLINES = 1 << 20  # Or its repr is only a hint to call it.
    text = repr(builtins.license)
    return (
        text if "PYTHON SOFTWARE FOUNDATION" in text else _read(Path(sys.base_prefix, "LICENSE_PYTHON.txt"))
    )  # conda's


def _system_licence(library: Path) -> dict[str, str]:
    if not _OF_PYTHON.match(library.name):
        raise SystemExit(f"{library} is bundled, and its licence is unknown. Add it to licences.py and {__file__}.")
    if sys.platform != "linux":
        return {}
    package = subprocess.check_output(["dpkg-query", "--search", library.resolve()], text=True).partition(":")[0]
    return {f"{package}, from Debian": _read(Path("/usr/share/doc", package, "copyright"))}


def _wheel_licence(distribution: metadata.Distribution) -> str:
    if _is_qt(distribution):  # Their wheels hold no open licence.
        return _QT
    files = [file for file in distribution.files or () if _LICENCE_FILE.search(file.as_posix())]
    if not files:
        raise SystemExit(f"{distribution.name} is bundled, and has no licence file. Add its notice to {__file__}.")
    return "\n".join(_read(Path(file.locate())) for file in files)


def _in_qt(bills: str) -> Iterator[_Component]:
    """Yield the third-party code in Qt's bills of materials, which are in SPDX's tag-value format."""
    pattern = r"(?s)PackageName: \w+?_Attribution_(\S+).*?LicenseConcluded: ([^\n]+).*?Text: <text>(.*?)</text>"
    if not (found := re.findall(pattern, bills)):
        raise SystemExit("Qt's third-party notices are missing. Run packaging/licences.py.")
    return (_Component(name, owners, licence) for name, licence, owners in found)


def _in_wheel(distribution: metadata.Distribution) -> Iterator[_Component]:
    """Yield what a wheel's CycloneDX bill of materials lists, such as Rust crates. Qt's lists only Qt's own code."""
    for file in () if _is_qt(distribution) else distribution.files or ():
        if file.match("*.dist-info/sboms/*.json"):
            for component in json.loads(file.read_binary()).get("components", ()):
                for terms in component.get("licenses", ()):
                    owners = component.get("copyright") or f"By {component.get('author') or 'its contributors'}"
                    yield _Component(component["name"], owners, terms.get("expression") or terms["license"]["id"])


def _is_qt(distribution: metadata.Distribution) -> bool:
    return distribution.name.lower().startswith(("pyside6", "shiboken6"))


def _read(path: Path) -> str:
    if not path.is_file():
        raise SystemExit(f"The licence text {path} is missing.")
    return path.read_text(encoding="utf-8", errors="replace")


def _section(title: str, text: str) -> str:
    return f"\n{'=' * 79}\n{title}\n{'=' * 79}\n\n{text.strip()}\n"
