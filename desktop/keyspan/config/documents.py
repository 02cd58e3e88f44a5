"""Reads the TOML files that users edit, and says where a mistake is."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from keyspan.errors import Problem
from keyspan.model import AuthMethod, Rule
from keyspan.text import one_line, suggestion

Shape = TypeVar("Shape", bound=msgspec.Struct)


class Table(msgspec.Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True, omit_defaults=True):
    """A misspelt key is an error, since ignoring it could drop a rule."""


def mistake(path: Path, what: str) -> Problem:
    sentence = what if what.endswith((".", "?")) else f"{what}."
    return Problem(f"{path} has a mistake: {sentence}", "Correct it; Keyspan has left the file as it is.")


def too_new(path: Path) -> Problem:
    return Problem(f"{path} was written by a newer Keyspan.", "Upgrade Keyspan; the file has been left as it is.")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Problem(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except OSError as error:
        raise Problem(f"{path} cannot be read: {error.strerror}.", "Check its permissions.") from None


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise mistake(path, str(error)) from None


def convert(table: object, shape: type[Shape], path: Path, where: str = "") -> Shape:
    try:
        return msgspec.convert(table, shape)
    except msgspec.ValidationError as error:
        what = one_line(str(error)).replace("`$.", "`").replace("Object ", "it ").replace("[...]", "")
        if unknown := re.search(r"unknown field `(.*?)`", what):
            what += "." + suggestion(unknown[1], shape.__struct_encode_fields__)
        elif word := re.fullmatch(r"Invalid enum value (.*) - at `(rules|ways?).*", what):
            what = f"{word[1]} in `{word[2]}` is not one of: {', '.join(Rule if word[2] == 'rules' else AuthMethod)}"
        raise mistake(path, f"in [{one_line(where)}], {what}" if where else what) from None
