"""Parse Cassandra's .pomdp and .mdp files (pomdp.org) into headers, a start and entries."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.problems.pomdp.entries import ANY, Entries
from plansweep.problems.pomdp.tokens import Tokens

LIMITS = {"states": 2_000_000, "actions": 30_000, "observations": 100_000}
MAX_PAIRS = 20_000_000
MAX_CELLS = 20_000_000
SUM_TOLERANCE = 1e-5 * (1 + 1e-9)

_HEADERS = ("discount", "values", *LIMITS)
_TABLES = ("T", "O", "R")
_KEYWORDS = frozenset([*_HEADERS, "start", *_TABLES])
_RESERVED = frozenset(["uniform", "identity", "reward", "cost", "include", "exclude", "reset"])
UNUSABLE_NAMES = _KEYWORDS | _RESERVED
_SIGNS = {"reward": 1.0, "rewards": 1.0, "cost": -1.0, "costs": -1.0}
_COUNT_DIGITS = 18


class Items(NamedTuple):
    """The states, the actions or the observations."""

    noun: str
    size: int
    names: list[str] | None
    # The words that have been seen to stand for an item.
    known: dict[str, int]

    def name(self, item: int) -> str:
        return str(item) if self.names is None else repr(self.names[item])


class Parsed:
    """A file's content. An entry's rank is the position of its first token.

    Attributes:
        gamma: None if the file has no discount.
        observations: None in an MDP.
        sign: What turns the file's values into rewards.
        entries: Under T by (a, s, s'), under O by (a, s', o), and under R by (a, s, s', o).
    """

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        starts = [i for i, word in enumerate(tokens.words) if word in _KEYWORDS]
        if starts[:1] != [0]:
            raise tokens.error(0, f"expected a header such as `discount:`, not {tokens.shown(0)}")
        n_headers = next((n for n, i in enumerate(starts) if tokens[i] in _TABLES), len(starts))
        starts.append(len(tokens.words))
        # Of a repeated header the last counts, as in pomdp-solve.
        headers = {tokens[i]: self._body(i, stop) for i, stop in pairwise(starts[: n_headers + 1])}
        self._read_headers(headers, starts[n_headers])
        n_states, n_actions = self.states.size, self.actions.size
        n_observations = self.observations.size if self.observations else 1
        self.entries = {
            "T": Entries(n_actions, n_states, n_states),
            "O": Entries(n_actions, n_states, n_observations),
            "R": Entries(n_actions, n_states, n_states, n_observations),
        }
        pair = self.actions, self.states
        self._axes: dict[str, Sequence[Items]] = {
            "T": (*pair, self.states),
            "R": (*pair, self.states, self.observations or _NO_READINGS),
            **({"O": (*pair, self.observations)} if self.observations else {}),
        }
        self.start = self._start(headers.get("start"))
        for first, stop in pairwise(starts[n_headers:]):
            self._entry(first, stop)

    def _body(self, first: int, stop: int) -> range:
        """The tokens after a header's colon."""
        tokens = self.tokens
        colon = first + 1 + (tokens[first] == "start" and tokens[first + 1] in _RESERVED)
        if tokens[colon] != ":":
            raise tokens.error(first, f"`{tokens[first]}` is reserved, and needs a colon after it")
        if ":" in (words := tokens.words[colon + 1 : stop]):
            unknown = colon + words.index(":")
            raise tokens.error(
                unknown,
                f"{tokens.shown(unknown)} is not a keyword of Cassandra's format, which has "
                f"{', '.join(_HEADERS)}, start, T, O and R",
            )
        if not words:
            raise tokens.error(first, f"`{tokens[first]}` has no value")
        return range(colon + 1, stop)

    def _read_headers(self, headers: dict[str, range], end: int) -> None:
        tokens = self.tokens
        for keyword in _HEADERS[1:-1]:
            if keyword not in headers:
                raise tokens.error(end, f"the header `{keyword}:` must come before this")
        discount, values = headers.get("discount"), headers["values"]
        self.gamma: float | None = None
        if discount is not None:
            self.gamma = tokens.numbers(discount.start, discount.stop, 1, probability=True)[0]
        if len(values) != 1 or tokens[values.start] not in _SIGNS:
            raise tokens.error(values.start, "`values` must be reward or cost")
        self.sign = _SIGNS[tokens[values.start]]
        items = {noun: self._items(noun, headers[noun]) for noun in LIMITS if noun in headers}
        self.states, self.actions = items["states"], items["actions"]
        self.observations = items.get("observations")
        if self.states.size * self.actions.size > MAX_PAIRS:
            raise tokens.error(headers["actions"].start, f"states × actions is past {MAX_PAIRS:,}")

    def _items(self, noun: str, body: range) -> Items:
        tokens, names = self.tokens, None
        known = {"*": ANY}
        if len(body) > 1 or (size := _whole(tokens[body.start])) is None:
            for position in body:
                word = tokens[position]
                if not word[0].isalpha() or word in _RESERVED or word in known:
                    raise tokens.error(
                        position,
                        f"{tokens.shown(position)} cannot name one of the {noun}. Give a count, or "
                        "distinct names that start with a letter and are not reserved",
                    )
                known[word] = position - body.start
            size, names = len(body), tokens.words[body.start : body.stop]
        if not 1 <= size <= LIMITS[noun]:
            raise tokens.error(body.start, f"there must be from 1 to {LIMITS[noun]:,} {noun}")
        return Items(noun, size, names, known)

    def _index(self, items: Items, position: int) -> int:
        word = self.tokens[position]
        if (index := items.known.get(word)) is None:
            if (index := _whole(word)) is None or index >= items.size:
                shown = self.tokens.shown(position)
                message = f"{shown} is not one of the {items.size:,} {items.noun}"
                raise self.tokens.error(position, message)
            items.known[word] = index
        return index

    def _start(self, body: range | None) -> Floats:
        tokens, n_states = self.tokens, self.states.size
        if body is None or tokens.words[body.start : body.stop] == ["uniform"]:
            return np.full(n_states, 1 / n_states)
        form, word = tokens[body.start - 2], tokens[body.start]
        # With a single state, `1` is its probability and `0` its number.
        numbered = len(body) == 1 and _whole(word) is not None and (n_states, word) != (1, "1")
        if form == "start" and not numbered and not word[0].isalpha():
            chances = tokens.numbers(body.start, body.stop, n_states, probability=True)
            if abs(chances.sum() - 1) > SUM_TOLERANCE:
                raise tokens.error(body.start, f"the start sums to {chances.sum():.10g}, not 1")
            return chances / chances.sum()
        if form not in ("start", "include", "exclude"):
            raise tokens.error(body.start - 2, f"`start {form}` is not a form of start")
        listed = np.zeros(n_states, bool)
        indices = [self._index(self.states, position) for position in body]
        listed[slice(None) if ANY in indices else indices] = True
        if not (chosen := listed != (form == "exclude")).any():
            raise tokens.error(body.start, "the start excludes every state")
        return chosen / chosen.sum()

    def _entry(self, first: int, stop: int) -> None:
        tokens, words = self.tokens, self.tokens.words
        if (axes := self._axes.get(keyword := words[first])) is None:
            if keyword == "O":
                raise tokens.error(first, "an O entry needs the header `observations:`")
            raise tokens.error(first, f"`{keyword}` must come before every T, O and R")
        entries, index, position = self.entries[keyword], [], first + 1
        for items in axes:
            if position + 1 >= stop or words[position] != ":":
                break
            known = items.known.get(words[position + 1])
            index.append(self._index(items, position + 1) if known is None else known)
            position += 2
        if len(index) == len(axes) and position + 1 == stop:
            entries.add(index, tokens.number(position, probability=keyword != "R"), first)
            return
        least = 2 if keyword == "R" and self.observations else 1
        if len(index) < least:
            needs = "an action and a state" if least == 2 else "an action"
            raise tokens.error(first, f"`{keyword}` needs {needs}, each after a colon")
        self._data(keyword, index, first, range(position, stop))
        if len(entries) > MAX_CELLS:
            raise tokens.error(first, f"the {keyword} entries set more than {MAX_CELLS:,} cells")

    def _data(self, keyword: str, index: list[int], rank: int, data: range) -> None:
        tokens, entries, is_chance = self.tokens, self.entries[keyword], keyword != "R"
        block: Sequence[int] = entries.shape[len(index) :]
        count, word = math.prod(block), tokens[data.start] if len(data) == 1 else ""
        wild = index + [ANY] * len(block)
        if word == "uniform" and is_chance and block:
            entries.add(wild, 1 / block[-1], rank)
        elif word == "identity" and keyword == "T" and len(block) == 2:
            entries.add_block(index, [np.arange(block[0])] * 2, 1.0, rank)
        elif word == "reset" and keyword == "T" and len(block) == 1:
            entries.add_block(index, self.start.nonzero(), self.start[self.start > 0], rank)
        elif word and count == 1:
            entries.add(wild, tokens.number(data.start, probability=is_chance), rank)
        else:
            values = tokens.numbers(data.start, data.stop, count, probability=is_chance)
            values = values.reshape(block)
            entries.add_block(index, values.nonzero(), values[values != 0], rank)


# Some MDP files end their R entries with a wildcard for an observation.
_NO_READINGS = Items("observations that an MDP has", 0, None, {"*": ANY})


def _whole(word: str) -> int | None:
    if not (word.isascii() and word.isdigit()):
        return None
    return int(word) if len(word) <= _COUNT_DIGITS else 10**_COUNT_DIGITS
