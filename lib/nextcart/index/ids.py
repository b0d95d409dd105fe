"""Between the shop's item ids and the dictionary's numbers."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextcart.index.tables import Table
from nextcart.names import ITEM_ID

PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


class ItemIds:
    def __init__(self, table: Table) -> None:
        if ITEM_ID in table:
            self._ids = pa.array(table[ITEM_ID])
        else:
            offsets, text = table.offsets(ITEM_ID, 1), table.packed(ITEM_ID, np.uint8)
            self._ids = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))
        self._known = self._ids.to_numpy(zero_copy_only=False)
        self._lookup = pd.Index(self._known, dtype=self._known.dtype)
        self.numbers(self._ids[:1])  # pandas builds its hash table on first use, which is not safe among threads.

    def __len__(self) -> int:
        return len(self._known)

    @property
    def are_integers(self) -> bool:
        return self._known.dtype.kind == "i"

    @property
    def are_words(self) -> bool:
        """Whether ids can be told apart in a line that has spaces between them."""
        unfit = r'[\s\pZ\pC]|^\["'
        return self.are_integers or not pc.any(pc.match_substring_regex(self._ids, unfit)).as_py()

    def numbers(self, ids: pa.Array) -> np.ndarray:
        """Each id's number, or -1. The integer 7 and the text "7" are one id, and "007" is another."""
        if self.are_integers and not pa.types.is_integer(ids.type):
            return np.array([self.number(text) for text in ids.to_pylist()], np.int32)
        wanted = ids.cast(self._ids.type).to_numpy(zero_copy_only=False)
        return self._lookup.get_indexer(pd.Index(wanted, dtype=wanted.dtype)).astype(np.int32)

    def number(self, id: str) -> int:
        try:
            return int(self._lookup.get_loc(_integer(id) if self.are_integers else id))
        except KeyError:
            return -1

    def listed(self, numbers: np.ndarray | int) -> Any:
        """As Python's own values, in lists of the same shape."""
        return np.asarray(self._known[numbers], self._known.dtype).tolist()

    def ids(self, numbers: np.ndarray) -> pa.Array:
        found = pc.take(self._ids, numbers)
        return found if self.are_integers else found.cast(pa.string())


def _integer(text: str) -> int | None:
    return int(text) if PLAIN_INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None
