"""Gathers the licences of everything that an installer carries."""

import builtins
import platform
import re
from collections.abc import Iterable
from importlib import metadata, resources

_LICENCE_FILE = re.compile(r"\.dist-info/(licenses/|(.*/)?(LICEN[CS]E|COPYING|NOTICE))", re.IGNORECASE)
_QT = """\
Qt, Qt for Python (PySide6) and Shiboken are copyright The Qt Company Ltd and other contributors. Keyspan uses them
unmodified, under the GNU Lesser General Public License, version 3. They are separate shared libraries, which you may
replace. Their source is at https://download.qt.io/official_releases/, and the notices of the code that Qt itself
includes, such as ICU, are at https://doc.qt.io/qt-6/licenses-used-in-qt.html.
"""


def notices(modules: Iterable[str]) -> str:
    """`modules` are the names of the bundled top-level modules."""
    owners = metadata.packages_distributions()
    names = {name for module in modules for name in owners.get(module, ())} - {"keyspan"} | {"pyinstaller"}
    sections = [_section(f"Python {platform.python_version()}", _python_licence())]
    for distribution in map(metadata.distribution, sorted(names, key=str.lower)):
        sections.append(_section(f"{distribution.name} {distribution.version}", _licence(distribution)))
    sections += [_section(name, _standard_text(name)) for name in ("LGPL-3.0", "GPL-3.0")]
    return "Keyspan includes the following software.\n" + "".join(sections)


def _licence(distribution: metadata.Distribution) -> str:
    if distribution.name.lower().startswith(("pyside6", "shiboken6")):  # Their wheels hold no open licence.
        return _QT
    files = [file for file in distribution.files or () if _LICENCE_FILE.search(file.as_posix())]
    if not files:
        raise SystemExit(f"{distribution.name} is bundled, and has no licence file. Add its notice to {__file__}.")
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


def _python_licence() -> str:
    builtins.license.MAXLINES = 1 << 20  # Or its repr is only a hint to call it.
    return repr(builtins.license)


def _standard_text(name: str) -> str:
    return (resources.files("spdx") / "data" / f"{name}.txt").read_text(encoding="utf-8")


def _section(title: str, text: str) -> str:
    return f"\n{'=' * 79}\n{title}\n{'=' * 79}\n\n{text.strip()}\n"
