"""Collects into FOLDER the licence texts that wheels and Python leave out, for notices.py. Usage: licences.py FOLDER

libraries/NAME.txt   a C library's own licence, from its conda-forge package
qt/MODULE.spdx       Qt's bill of materials, which lists the code of others that is compiled into it
spdx/ID.txt          the standard text of each licence, from ScanCode's data
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

_HERE = Path(__file__).parent
_LIBRARIES = (
    *("double-conversion", "freetype", "harfbuzz", "icu=73", "libpng", "libzlib", "zstd"),  # In Qt.
    *("bzip2", "libexpat", "libffi", "liblzma", "libmpdec", "openssl"),  # In Python; the last in cryptography too.
    "libuv",  # In uvloop.
)
_QT_MODULES = ("qtbase", "qtsvg")


def main() -> None:
    """Make the folder anew."""
    folder = Path(sys.argv[1])
    shutil.rmtree(folder, ignore_errors=True)
    for name in ("libraries", "qt", "spdx"):
        (folder / name).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as downloads:
        _collect_from_conda(Path(downloads), folder)
        _collect_standard_texts(Path(downloads), folder / "spdx")


def _collect_from_conda(downloads: Path, folder: Path) -> None:
    if not shutil.which("micromamba"):
        sys.exit("micromamba is needed, to collect the licences of Qt's and Python's libraries.")
    [qt] = re.findall(r"(?m)^pyside6-essentials==(\d+\.\d+)", (_HERE.parent / "scripts/constraints.txt").read_text())
    # Nothing of these is run or bundled, and only Linux's package of Qt has the bill of materials.
    options = "--quiet --yes --download-only --no-deps --platform linux-64 --override-channels --channel conda-forge"
    place = "--root-prefix", downloads, "--name", "licences"
    for wanted in ([f"qt6-main={qt}"], _LIBRARIES):  # Apart, since that Qt wants a newer ICU than the wheels hold.
        subprocess.run(["micromamba", "create", *options.split(), *place, *wanted], check=True)
    packages = {json.loads(file.read_bytes())["name"]: file.parents[1] for file in downloads.rglob("info/index.json")}
    for name in (library.partition("=")[0] for library in _LIBRARIES):
        texts = [file.read_bytes() for file in sorted((packages[name] / "info/licenses").rglob("*")) if file.is_file()]
        if not texts:
            sys.exit(f"conda-forge's {name} has no licence file.")
        (folder / "libraries" / f"{name}.txt").write_bytes(b"\n".join(texts))
    for module in _QT_MODULES:
        [file] = (packages["qt6-main"] / "lib/qt6/sbom").glob(f"{module}-*.spdx")
        shutil.copyfile(file, folder / "qt" / f"{module}.spdx")


def _collect_standard_texts(downloads: Path, folder: Path) -> None:
    """Read the wheel without installing it, since it holds tens of thousands of other files."""
    options = "--quiet", "--no-deps", "--only-binary=:all:", "-c", _HERE / "constraints.txt", "--dest", downloads
    subprocess.run([sys.executable, "-m", "pip", "download", *options, "licensedcode-data"], check=True)
    [path] = downloads.glob("*.whl")
    with zipfile.ZipFile(path) as wheel:
        for name in filter(re.compile(r"licensedcode/data/licenses/.*\.LICENSE").fullmatch, wheel.namelist()):
            fields, _, text = wheel.read(name).decode().partition("\n---\n")
            keys = re.search(r"(?m)^spdx_license_key: .*(\nother_spdx_license_keys:(\n +- .*)+)?", fields)
            for key in re.findall(r"(?m)[:-] ([\w.+-]+)$", keys[0]) if keys and text.strip() else ():
                if not key.startswith("LicenseRef"):
                    (folder / f"{key}.txt").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
