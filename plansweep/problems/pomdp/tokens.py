"""The tokens of a file in Cassandra's format, and errors that name their line."""

import re
from itertools import accumulate

import numpy as np

from plansweep.errors import InputError
from plansweep.problems.checks import Floats

_COMMENT = re.compile(r"#[^\r\n]*")
# A sign may stand apart from its number, as in `- 1`.
_LONE_SIGN = re.compile(r"([+-])(?<![^\s:*].)(\s+)(?=[\d.])")
_LINE_END = re.compile(r"\r\n?|\n")
# Python's float() takes more, such as `nan`, `1_0` and other scripts' digits.
_NOT_NUMERIC = re.compile(r"[^0-9.eE+\-]")
_LARGEST = 1e100
_SHOWN_CHARACTERS = 40


def _split(text: str) -> list[str]:
    return text.replace(":", " : ").replace("*", " * ").split()


class Tokens:
    """Lines mean nothing in the format, so they are counted only for an error."""

    def __init__(self, text: str, source: str) -> None:
        self._text, self.source = _LONE_SIGN.sub(r"\2\1", _COMMENT.sub("", text)), source
        self.words = _split(self._text)

    def __getitem__(self, position: int) -> str:
        """The token there, or "" past the end."""
        return self.words[position] if position < len(self.words) else ""

    def shown(self, position: int) -> str:
        return repr(self[position][:_SHOWN_CHARACTERS]) if self[position] else "the end of the file"

    def error(self, position: int, message: str) -> InputError:
        position = min(position, len(self.words) - 1)
        counts = accumulate(len(_split(line)) for line in _LINE_END.split(self._text))
        line = next(n for n, count in enumerate(counts, 1) if count > position)
        return InputError(f"{self.source}, line {line}: {message}.")

    def number(self, position: int, *, probability: bool = False) -> float:
        word = self[position]
        try:
            value = float("" if _NOT_NUMERIC.search(word) else word)
        except ValueError:
            raise self.error(position, f"expected a number, not {self.shown(position)}") from None
        if probability and not 0 <= value <= 1:
            raise self.error(position, f"{self.shown(position)} is not between 0 and 1")
        if abs(value) > _LARGEST:
            raise self.error(position, f"{self.shown(position)} is past {_LARGEST:g} in size")
        return value

    def numbers(self, start: int, stop: int, count: int, *, probability: bool) -> Floats:
        """Exactly `count` numbers. Each distinct word is converted once."""
        words = self.words[start:stop]
        first_places = dict(zip(reversed(words), range(stop - 1, start - 1, -1), strict=True))
        values = {
            self.words[place]: self.number(place, probability=probability)
            for place in sorted(first_places.values())
        }
        if len(words) != count:
            raise self.error(start - 1, f"this takes {count:,} number(s), but has {len(words):,}")
        return np.fromiter(map(values.__getitem__, words), np.float64, count)
