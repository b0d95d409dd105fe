"""Sparse rows of scored items, and the few operations that candidate sources are made of."""

import threading
from typing import NamedTuple

import numpy as np

from nextcart.kernels import inner_kernel, kernel

ALL = 2**31
_thread = threading.local()


class Rows(NamedTuple):
    """Row `r` holds `columns[offsets[r]:offsets[r + 1]]`, each with a value that is not negative."""

    offsets: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray, values: np.ndarray) -> "Rows":
        """From two matrices of the same shape."""
        offsets = np.arange(len(columns) + 1) * columns.shape[1]
        return cls(offsets, columns.astype(np.int32).ravel(), values.astype(np.float32).ravel())

    @classmethod
    def grouped(cls, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, size: int) -> "Rows":
        """From entries in any order."""
        order = np.argsort(rows, kind="stable")
        return cls(
            offsets_of(np.bincount(rows, minlength=size)),
            columns[order].astype(np.int32),
            values[order].astype(np.float32),
        )

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    def sums(self) -> np.ndarray:
        return _sums(self.offsets, self.values)

    def shares(self) -> "Rows":
        """With each row's values summing to 1."""
        return Rows(self.offsets, self.columns, _shares(self.offsets, self.values))

    def firsts(self, count: int = 1) -> "Rows":
        """Each row's first `count` columns alone."""
        offsets, places = _firsts(self.offsets, count)
        return Rows(offsets, self.columns[places], self.values[places])

    def where(self, kept: np.ndarray) -> "Rows":
        return Rows(offsets_of(kept)[self.offsets], self.columns[kept], self.values[kept])

    def valued(self, values: np.ndarray) -> "Rows":
        return Rows(self.offsets, self.columns, values.astype(np.float32, copy=False))


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The places in each range, one range after another."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each row's direction, or zeros."""
    lengths = np.sqrt(np.add.reduce(vectors * vectors, 1, keepdims=True))
    return (vectors / (lengths + 1e-12)).astype(np.float32, copy=False)


def slots(size: int) -> np.ndarray:
    """This thread's table from a column to a place, in which -1 is none. Kernels leave it as they found it."""
    if len(getattr(_thread, "slots", ())) <= size:
        _thread.slots = np.full(size + 1, -1, np.int32)
    return _thread.slots


def blanks(size: int) -> np.ndarray:
    """Likewise, from a column to a value, in which 0 is none."""
    if len(getattr(_thread, "blanks", ())) <= size:
        _thread.blanks = np.zeros(size + 1, np.float32)
    return _thread.blanks


def spread(rows: Rows, links: Rows, width: int, first: int = ALL) -> Rows:
    """The product of two sparse matrices, following only the `first` links of each column. `links` is `width` wide."""
    return Rows(*_spread(rows, links, first, slots(width)))


def pull(wanted: np.ndarray, links: Rows, rows: Rows, width: int, first: int) -> np.ndarray:
    """For a matrix of columns, each one's `first` links times the same row of `rows`: `spread` against the links."""
    return _pull(wanted, links, rows, first, blanks(width))


def values_of(wanted: np.ndarray, rows: Rows, width: int) -> np.ndarray:
    """For a matrix of columns, each one's value in the same row of `rows`, or 0."""
    return _values_of(wanted, rows, blanks(width))


def summed(rows: Rows, width: int) -> Rows:
    """With each row's repeated columns added up."""
    return Rows(*_summed(rows, slots(width)))


def fuse(parts: list[Rows], weights: list[float], width: int) -> Rows:
    """The weighted sum of matrices with the same rows, each row first divided by its largest value."""
    offsets, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return Rows(*_fuse(offsets.reshape(len(parts), -1), columns, values, np.array(weights, np.float32), slots(width)))


def top(rows: Rows, count: int | np.ndarray) -> Rows:
    """Each row's `count` largest values, best first. Ties go to the lower column."""
    offsets = offsets_of(np.minimum(rows.lengths, count))
    return Rows(offsets, *_top(rows, offsets))


def locate(rows: Rows, wanted: Rows, width: int) -> np.ndarray:
    """Where in `rows.columns` each of the wanted columns stands, row by row, or -1."""
    return _locate(rows, wanted, slots(width))


def among(matrix: np.ndarray, rows: Rows) -> np.ndarray:
    """Whether each of a matrix of columns is in the same row of `rows`."""
    width = max(matrix.max(initial=0), rows.columns.max(initial=0))
    return locate(rows, Rows.of(matrix, matrix), int(width)).reshape(matrix.shape) >= 0


@kernel
def weighted_sums(rows: Rows, matrix: np.ndarray) -> np.ndarray:
    """The product with a dense matrix. Unlike BLAS's, it is the same for a row in a batch of any size."""
    sums = np.zeros((len(rows.offsets) - 1, matrix.shape[1]), np.float32)
    for row in range(len(sums)):
        total = sums[row]
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            term, weight = matrix[rows.columns[at]], rows.values[at]
            for axis in range(len(total)):
                total[axis] += weight * term[axis]
    return sums


@kernel
def _sums(offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(offsets) - 1)
    for row in range(len(sums)):
        for at in range(offsets[row], offsets[row + 1]):
            sums[row] += values[at]
    return sums


@kernel
def _shares(offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums, shares = _sums(offsets, values), np.empty(len(values), np.float32)
    for row in range(len(sums)):
        for at in range(offsets[row], offsets[row + 1]):
            shares[at] = values[at] / (sums[row] + 1e-30)
    return shares


@kernel
def _firsts(offsets: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    kept, places = np.zeros(len(offsets), np.int64), np.empty(offsets[-1], np.int64)
    for row in range(len(offsets) - 1):
        kept[row + 1] = kept[row] + min(count, offsets[row + 1] - offsets[row])
        for step in range(kept[row + 1] - kept[row]):
            places[kept[row] + step] = offsets[row] + step
    return kept, places[: kept[-1]]


@kernel
def _spread(rows: Rows, links: Rows, first: int, slot: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    most = 0
    for via in rows.columns:
        most += min(first, links.offsets[via + 1] - links.offsets[via])
    offsets = np.zeros(len(rows.offsets), np.int64)
    columns, values = np.empty(most, np.int32), np.zeros(most, np.float32)
    filled = 0
    for row in range(len(offsets) - 1):
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            weight = rows.values[at]
            for link in _places(links.offsets, rows.columns[at], first):
                filled = _add(links.columns[link], weight * links.values[link], columns, values, filled, slot)
        offsets[row + 1] = filled
        _forget(columns[offsets[row] : filled], slot)
    return offsets, columns[:filled], values[:filled]


@kernel
def _pull(wanted: np.ndarray, links: Rows, rows: Rows, first: int, dense: np.ndarray) -> np.ndarray:
    sums = np.empty(wanted.shape, np.float32)
    for row in range(len(wanted)):
        _paint(rows, row, dense)
        for at in range(wanted.shape[1]):
            total = np.float32(0)
            for link in _places(links.offsets, wanted[row, at], first):
                total += links.values[link] * dense[np.uint32(links.columns[link])]
            sums[row, at] = total
        _wipe(rows, row, dense)
    return sums


@kernel
def _values_of(wanted: np.ndarray, rows: Rows, dense: np.ndarray) -> np.ndarray:
    values = np.empty(wanted.shape, np.float32)
    for row in range(len(wanted)):
        _paint(rows, row, dense)
        for at in range(wanted.shape[1]):
            values[row, at] = dense[wanted[row, at]]
        _wipe(rows, row, dense)
    return values


@inner_kernel
def _paint(rows: Rows, row: int, dense: np.ndarray) -> None:
    for at in _places(rows.offsets, row, ALL):
        dense[np.uint32(rows.columns[at])] = rows.values[at]


@inner_kernel
def _wipe(rows: Rows, row: int, dense: np.ndarray) -> None:
    for at in _places(rows.offsets, row, ALL):
        dense[np.uint32(rows.columns[at])] = 0


@inner_kernel
def _places(offsets: np.ndarray, row: int, first: int) -> range:
    """Of a row's `first` columns. An unsigned index spares the test for one that counts from the end."""
    return range(np.uint64(offsets[row]), np.uint64(min(offsets[row + 1], offsets[row] + first)))


@kernel
def _summed(rows: Rows, slot: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets, filled = np.zeros(len(rows.offsets), np.int64), 0
    columns, values = np.empty_like(rows.columns), np.zeros_like(rows.values)
    for row in range(len(offsets) - 1):
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            filled = _add(rows.columns[at], rows.values[at], columns, values, filled, slot)
        offsets[row + 1] = filled
        _forget(columns[offsets[row] : filled], slot)
    return offsets, columns[:filled], values[:filled]


@kernel
def _fuse(
    parts: np.ndarray, part_columns: np.ndarray, part_values: np.ndarray, weights: np.ndarray, slot: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets = np.zeros(parts.shape[1], np.int64)
    columns, values = np.empty_like(part_columns), np.zeros_like(part_values)
    filled = 0
    for row in range(len(offsets) - 1):
        shift = 0
        for part in range(len(parts)):
            start, stop, largest = shift + parts[part, row], shift + parts[part, row + 1], np.float32(1e-30)
            shift += parts[part, -1]
            for at in range(start, stop):
                largest = max(largest, part_values[at])
            scale = weights[part] / largest
            for at in range(start, stop):
                filled = _add(part_columns[at], scale * part_values[at], columns, values, filled, slot)
        offsets[row + 1] = filled
        _forget(columns[offsets[row] : filled], slot)
    return offsets, columns[:filled], values[:filled]


@inner_kernel
def _add(column: int, value: float, columns: np.ndarray, values: np.ndarray, filled: int, slot: np.ndarray) -> int:
    """It has no branch, since no processor can guess whether a column is new."""
    known = slot[np.uint32(column)]
    place = np.uint64(known + (known < 0) * (filled + 1))
    slot[np.uint32(column)], columns[place] = place, column
    values[place] += value
    return filled + (known < 0)


@inner_kernel
def _forget(columns: np.ndarray, slot: np.ndarray) -> None:
    for column in columns:
        slot[np.uint32(column)] = -1


@kernel
def _top(rows: Rows, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    columns, bits = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int32)
    # Floats that are not negative are in the order of their bits, so one integer sorts by value and column.
    value_bits, heaps = rows.values.view(np.int32), np.full(offsets[-1], -1, np.int64)
    for row in range(len(offsets) - 1):
        heap = heaps[offsets[row] : offsets[row + 1]]
        for at in range(rows.offsets[row], rows.offsets[row + 1] if len(heap) else 0):
            key = np.int64(value_bits[at]) << 32 | (0x7FFFFFFF - rows.columns[at])
            if key > heap[0]:
                _replace_least(heap, len(heap), key)
        for left in range(len(heap) - 1, -1, -1):
            bits[offsets[row] + left], columns[offsets[row] + left] = heap[0] >> 32, 0x7FFFFFFF - (heap[0] & 0x7FFFFFFF)
            _replace_least(heap, left, heap[left])
    return columns, bits.view(np.float32)


@inner_kernel
def _replace_least(heap: np.ndarray, size: int, key: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        left, right = 2 * at + 1, min(2 * at + 2, size - 1)
        child = right if heap[right] < heap[left] else left
        if heap[child] >= key:
            break
        heap[at], at = heap[child], child
    heap[at] = key


@kernel
def _locate(rows: Rows, wanted: Rows, slot: np.ndarray) -> np.ndarray:
    places = np.empty(len(wanted.columns), np.int64)
    for row in range(len(wanted.offsets) - 1):
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            slot[rows.columns[at]] = at
        for at in range(wanted.offsets[row], wanted.offsets[row + 1]):
            places[at] = slot[wanted.columns[at]]
        _forget(rows.columns[rows.offsets[row] : rows.offsets[row + 1]], slot)
    return places
