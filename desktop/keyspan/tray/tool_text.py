"""Describes a tool, its changes and a call's arguments for a person."""

from collections.abc import Iterator, Sequence

from keyspan.channel.views import Argument, Change, Parameter
from keyspan.tray.kit.prose import Paragraph, Run
from keyspan.tray.kit.theme import Tone


def changes(found: Sequence[Change]) -> list[Paragraph]:
    def lines() -> Iterator[Paragraph]:
        for change in found:
            yield [Run(f"Changed: {change.part}", Tone.WARNING, bold=True)]
            yield [Run("Before\t", Tone.QUIET), Run(change.before or "(nothing)")]
            yield [Run("Now\t", Tone.QUIET), Run(change.after or "(nothing)")]

    return list(lines())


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
    """Later lines of a value are indented, so that a value cannot pose as another argument."""
    paragraphs: list[Paragraph] = []
    for argument in found:
        first, *rest = argument.value.split("\n")
        paragraphs.append([Run(f"{argument.path} \t", Tone.QUIET), Run(first)])
        if rest:
            paragraphs.append([Run("\n".join(f"\t{line}" for line in rest))])
    return paragraphs
