"""Describes a tool, its changes and a call's arguments for a person."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from keyspan.ipc.views import Argument, Change, Parameter
from keyspan.text import one_line
from keyspan.tray.kit.prose import Label, Paragraph, Run, sections
from keyspan.tray.kit.theme import Tone

_WORD = re.compile(r"\s*\S+|\s+")
_CONTEXT_WORDS = 6
_MOST_WORDS_COMPARED = 2000  # Comparing takes quadratic time. Longer texts are shown whole.


def changes(found: Sequence[Change]) -> list[Paragraph]:
    return sections(*map(_change, found))


def parameters(found: Sequence[Parameter]) -> list[Paragraph]:
    return [
        [
            Run(parameter.name, bold=True),
            Run(f"  {parameter.type}{', required' * parameter.required}  ", Tone.QUIET),
            Run(parameter.description),
        ]
        for parameter in found
    ]


def arguments(found: Sequence[Argument]) -> list[Paragraph]:
    return [
        [Label(one_line(each.path, 2000), Tone.QUIET), Run(each.value) if each.value else Run("(empty)", Tone.QUIET)]
        for each in found
    ]


def _change(change: Change) -> list[Paragraph]:
    before, now = _compare(change.before, change.after)
    return [
        [Run(f"Changed: {change.part}", Tone.WARNING, bold=True)],
        [Label("Before", Tone.QUIET), *(before or [Run("(nothing)", Tone.QUIET)])],
        [Label("Now", Tone.QUIET), *(now or [Run("(nothing)", Tone.QUIET)])],
    ]


def _compare(before: str, after: str) -> tuple[list[Run], list[Run]]:
    """Mark the words that differ and shorten the rest, since one new sentence is easily lost in a long text."""
    old, new = _WORD.findall(before), _WORD.findall(after)
    if max(len(old), len(new)) > _MOST_WORDS_COMPARED:
        return [Run(before)], [Run(after)]
    was: list[Run] = []
    now: list[Run] = []
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        for runs, words, tone in (was, old[old_start:old_end], Tone.DANGER), (now, new[new_start:new_end], Tone.GOOD):
            if kind == "equal":
                runs.append(Run(_flowing(_shortened(words))))
            elif words:
                runs.append(Run(_flowing(words), tone, bold=True, marked=True))
    return was, now


def _shortened(words: list[str]) -> list[str]:
    long = len(words) > 3 * _CONTEXT_WORDS
    return [*words[:_CONTEXT_WORDS], " …", *words[-_CONTEXT_WORDS:]] if long else words


def _flowing(words: list[str]) -> str:
    return re.sub(r"[ \n]+", " ", "".join(words))
