"""What a page is made of. The report and the dashboard are two ways to show these."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

_Option = TypeVar("_Option")

# A page shows this many rows of a table. Exports have them all.
ROWS_SHOWN = 100


class Heading(NamedTuple):
    text: str


class Note(NamedTuple):
    text: str
    tone: Literal["plain", "warning", "failure"] = "plain"


class Facts(NamedTuple):
    """Named lines of text, or with `large`, a row of headline numbers."""

    lines: Mapping[str, str]
    large: bool = False


class Listing(NamedTuple):
    """Text whose line breaks matter, such as a traceback, folded under its summary."""

    summary: str
    text: str


class Column(NamedTuple):
    """`key` names it in rows and in CSV. `style` says how to write its values for a reader."""

    key: str
    heading: str
    style: Literal["text", "code", "number", "precise", "mean", "interval", "rate", "p"] = "text"


@dataclass(frozen=True)
class TableBlock:
    """A row may name its solvers under `_solvers`. A `folded` table opens at a click."""

    name: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Mapping[str, Any]]
    caption: str = ""
    folded: bool = False


@dataclass(frozen=True)
class Figure:
    """`spec` holds Plotly's `data` and `layout`, and whether it is too `wide` to share a row."""

    name: str
    title: str
    spec: dict[str, Any] = field(repr=False)
    caption: str = ""

    def noting(self, text: str) -> "Figure":
        return replace(self, caption=sentences(self.caption, text))


@dataclass(frozen=True)
class Choice:
    """A menu. Only the options that are looked at are ever built, which may be `slow`."""

    name: str
    options: Mapping[str, Any]
    build: Callable[[Any], Iterable["Block"]]
    slow: bool = False

    @property
    def label(self) -> str:
        return self.name.replace("_", " ").capitalize()

    def blocks(self, option: str) -> Iterable["Block"]:
        return self.build(self.options[option])


Block: TypeAlias = Heading | Note | Facts | Listing | TableBlock | Figure | Choice
Blocks: TypeAlias = Iterator[Block]


def choose(
    name: str,
    options: Mapping[str, _Option],
    build: Callable[[_Option], Iterable[Block]],
    slow: bool = False,
) -> Blocks:
    """A menu, unless there is nothing to choose from."""
    if options:
        yield Choice(name, options, build, slow)


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
