"""Random JSON, in any of its valid spellings."""

import json
from dataclasses import dataclass

_CHARACTERS = [
    *'ab"\\/[]{}:,\b\f\n\r\t\x00\x1f\x7f\x85 é世\u2028\ufeff\uffff😀',
    "\ud83d ",
    " \ude00",
    "\\ud83d",
    "data:",
]
_NUMBERS = ["0", "-0", "1.0", "1E400", "-1e-400", "0.1000000000000000055511", "9007199254740993", "9" * 400]


@dataclass(frozen=True)
class Number:
    """As written, since a float would hide a loss of digits."""

    text: str


def parsed(data):
    return json.loads(data, parse_int=Number, parse_float=Number)


def anything(chance, depth=4):
    """A string, at depth 0."""
    match chance.randrange(6) if depth else 0:
        case 0 | 1:
            return "".join(chance.choices(_CHARACTERS, k=chance.choice([0, 1, 5, 40])))
        case 2:
            return Number(chance.choice(_NUMBERS))
        case 3:
            return chance.choice([True, False, None])
        case 4:
            return [anything(chance, depth - 1) for _ in range(chance.randrange(4))]
    names = ["id", "method", "result", "error", anything(chance, 0)]
    return {name: anything(chance, depth - 1) for name in chance.sample(names, chance.randrange(4))}


def spelled(chance, value, blanks):
    def gap():
        return "".join(chance.choices(blanks, k=chance.choice([0, 0, 1, 3])))

    def character(text):
        if text < " " or text in '"\\' or "\ud800" <= text <= "\udfff" or chance.random() < 0.1:
            digits = text.encode("utf-16-be", "surrogatepass").hex(" ", 2)
            escape = "".join(f"\\u{unit}" for unit in chance.choice([digits, digits.upper()]).split())
            return chance.choice([escape, "\\/" if text == "/" else json.dumps(text)[1:-1]])
        return text

    def token(value):
        match value:
            case dict():
                pairs = chance.sample(list(value.items()), len(value))
                return "{" + (",".join(f"{spaced(name)}:{spaced(item)}" for name, item in pairs) or gap()) + "}"
            case list():
                return "[" + (",".join(map(spaced, value)) or gap()) + "]"
            case str():
                return '"' + "".join(map(character, value)) + '"'
            case Number():
                return value.text
        return json.dumps(value)

    def spaced(value):
        return gap() + token(value) + gap()

    return spaced(value).encode()


def pieces(chance, data):
    cuts = sorted(chance.sample(range(1, len(data)), min(chance.choice([0, 1, 30]), len(data) - 1)))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def nested(depth):
    return b"[" * depth + b"]" * depth
