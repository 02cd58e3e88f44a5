"""What the .deb needs around Briefcase: a tree to wrap beforehand, and true dependencies afterwards."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

_HERE = Path(__file__).parent
_TREE = Path("build/deb").resolve()
_PROGRAMS = _TREE / "usr/lib/keyspan"
_GTK_THEME = "libqgtk3.so"
"""Qt uses it only on a desktop that has GTK, so GTK is no dependency."""


def build(briefcase: Callable[[], tuple[Any, Path]]) -> None:
    _lay_out()
    os.environ["DPKG_DEB_COMPRESSOR_TYPE"] = "none"  # Briefcase's own package is about to be replaced.
    app, installer = briefcase()
    _amend(app)
    subprocess.run(["dpkg-deb", "--build", "--root-owner-group", "-Zxz", _TREE, installer], check=True)


def _lay_out() -> None:
    shutil.copytree("build/frozen/keyspan", _PROGRAMS, symlinks=True)
    for link, target in {
        "usr/bin/keyspan": "keyspan",
        "usr/bin/keyspan-tray": "keyspan-tray",
        "usr/bin/keyspan-bridge": "keyspan-bridge",
        "usr/share/doc/keyspan/THIRD-PARTY-NOTICES.txt": "_internal/THIRD-PARTY-NOTICES.txt",
    }.items():
        path = _place(link)
        path.symlink_to(os.path.relpath(_PROGRAMS / target, path.parent))
    shutil.copyfile("LICENSE", _place("usr/share/doc/keyspan/copyright"))
    shutil.copyfile("resources/icons/keyspan.svg", _place("usr/share/icons/hicolor/scalable/apps/keyspan.svg"))
    shutil.copyfile(_HERE / "keyspan.desktop", _place("usr/share/applications/keyspan.desktop"))


def _place(name: str) -> Path:
    path = _TREE / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _amend(app: Any) -> None:
    """Briefcase depends on the system's Python even though ours is inside, and has no place for scripts."""
    control = _TREE / "DEBIAN/control"
    files = [path for path in _TREE.rglob("*") if path.is_file() and not path.is_symlink()]
    fields = (
        f"Depends: {', '.join([_libraries(files), *app.system_runtime_requires])}\n"
        f"Recommends: {', '.join(app.system_runtime_recommends)}\n"
        f"Installed-Size: {sum(file.stat().st_size for file in files) // 1024}"
    )
    control.write_text(re.sub(r"(?m)^Depends: .*", fields, control.read_text()))
    for script in ("prerm", "postrm"):
        shutil.copyfile(_HERE / script, control.with_name(script))
        control.with_name(script).chmod(0o755)


def _libraries(files: list[Path]) -> str:
    """The system's packages that the binaries link to. It fails if a library is neither there nor bundled."""
    binaries = [file for file in files if file.read_bytes().startswith(b"\x7fELF") and file.name != _GTK_THEME]
    bundled = {f"-l{binary.parent}" for binary in binaries}
    # dpkg-shlibdeps expects to be run in a source package.
    source = _TREE.with_name("work")
    (source / "debian").mkdir(exist_ok=True)
    (source / "debian/control").touch()
    command = ["dpkg-shlibdeps", "-O", "--warnings=0", *bundled, *binaries]
    return subprocess.check_output(command, cwd=source, text=True).strip().removeprefix("shlibs:Depends=")
