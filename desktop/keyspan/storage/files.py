"""Reads Keyspan's files. Each has a version, and one from a newer Keyspan is never changed."""

from pathlib import Path
from typing import TypeVar

import msgspec

from keyspan.errors import Problem


class Versioned(msgspec.Struct):
    """A stored JSON document."""

    version: int = 1


Document = TypeVar("Document", bound=Versioned)


class TooNew(Problem):
    """A file was written by a newer Keyspan."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was written by a newer Keyspan.", "Upgrade Keyspan; the file has been left as it is.")


def read_text(path: Path) -> str:
    """Return a file's text, or raise a Problem that says why it cannot be read."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Problem(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except OSError as error:
        raise Problem(f"{path} cannot be read: {error.strerror}.", "Check its permissions.") from None


def read_json(path: Path, kind: type[Document], version: int = 1) -> Document:
    """Return a JSON file of at most this version. Raises DecodeError if it is damaged."""
    text = read_text(path)
    if msgspec.json.decode(text, type=Versioned).version > version:
        raise TooNew(path)
    return msgspec.json.decode(text, type=kind)


def as_json(document: Versioned) -> bytes:
    """Return a document as it is written to its file."""
    return msgspec.json.format(msgspec.json.encode(document))
