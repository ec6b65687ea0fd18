"""The names of a table's states and actions, however their column was typed."""

import re
from decimal import Decimal
from typing import Any

import numpy as np

# A whole number that has been through a float column: 1.0, 1,0 or 1.000000e+00.
_FLOAT = re.compile(r"-?\d{1,20}([.,]\d{1,20})?(?:[eE]\+\d\d?)?")


def whole_number_name(name: str) -> str:
    """`1` for a name such as `1.0`. Any other name is returned as it is."""
    if name.removeprefix("-").isdecimal() or not _FLOAT.fullmatch(name):
        return name
    number = Decimal(name.replace(",", "."))
    return str(int(number)) if number == int(number) else name


def encoded(column: Any) -> tuple[Any, list[str]]:
    """A code for each cell of an Arrow column of text, and the codes' names.

    Spellings of one whole number share a code. Where some names are fractions, `1.000` is not such
    a spelling, since it may be one thousand.
    """
    import pyarrow.compute as pc

    dictionary = column.dictionary_encode()
    codes, names = dictionary.indices.to_numpy(), dictionary.dictionary.to_pylist()
    doubted = pc.match_substring_regex(dictionary.dictionary, r"^-?\d+[.,eE][\d.,eE+]*$")
    whole = {
        name: whole_number_name(name) for name in dictionary.dictionary.filter(doubted).to_pylist()
    }
    if any(name == plain for name, plain in whole.items()):
        whole = {name: plain for name, plain in whole.items() if name[-4:] not in (".000", ",000")}
    if not whole:
        return codes, names
    merged: dict[str, int] = {}
    recoded = [merged.setdefault(whole.get(name, name), len(merged)) for name in names]
    return np.array(recoded, np.int32)[codes], list(merged)
