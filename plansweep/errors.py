"""The errors that plansweep raises on purpose, and how an error's text is shown."""

import re

# Control characters but for the line break and the tab, those that reorder text, and surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with an escape, such as `\\x1b`, for each character that a terminal would obey."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class InputError(ValueError):
    """A config, file or argument is wrong. The message names it and says what would be right."""


class IncompleteEnumerationError(RuntimeError):
    """The shards of a search do not prove that every policy was scored exactly once."""


class StoreError(RuntimeError):
    """The result folder cannot be written, or one of its files cannot be read."""


class ClusterError(RuntimeError):
    """A run lost its cluster. What had finished is stored."""


class NoTableError(InputError):
    """A simulator is sound, but is too large for a table, or does not list what one needs."""


class UnboundedError(InputError):
    """With a discount of 1, some state has no finite total reward."""


class ImpossibleObservationError(ValueError):
    """No state that a belief allows can give the observation that it is to be updated with."""


class NoPlanError(RuntimeError):
    """A selector was asked for an action, but no plan has a finite score."""


def cause_of(error: str) -> str:
    """The first line of the exception that ends a traceback, or else the message's last line."""
    lines = error.strip().rpartition("Traceback (most recent call last):\n")
    unindented = [line for line in lines[2].splitlines() if line[:1].strip()]
    return unindented[0 if lines[1] else -1] if unindented else error
