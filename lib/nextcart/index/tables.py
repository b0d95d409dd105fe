"""Tables that executors write in Parquet shards, and that each machine unpacks once and memory-maps.

A table's first column numbers its rows. Any other holds a number, or bytes that pack an array.
"""

import hashlib
import json
import mmap
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock
from numpy.lib.format import open_memmap
from numpy.typing import DTypeLike

from nextcart.errors import InputError
from nextcart.home import cache_folder
from nextcart.kernels import kernel
from nextcart.sparse import Rows
from nextcart.storage import Location

MANIFEST = "_table.json"
SHARD_ROWS = 250_000
UNUSED_SECONDS = 24 * 3600  # How long an unpacked table outlives its last use.


class Table:
    def __init__(self, folder: Path, facts: dict[str, Any]) -> None:
        self.facts = facts
        # Copy-on-write, though nothing writes: Numba would compile each kernel again for read-only arrays.
        self._arrays = {file.stem: np.asarray(np.load(file, mmap_mode="c")) for file in sorted(folder.glob("*.npy"))}

    def __getitem__(self, column: str) -> np.ndarray:
        """A column of numbers, with 0 for a row that was not written."""
        return self._arrays[column]

    def __contains__(self, column: str) -> bool:
        return column in self._arrays

    def page_in(self) -> None:
        """Read a byte of each page now, so that no later lookup waits for the system to map it or fetch it."""
        for array in self._arrays.values():
            array.view(np.uint8)[:: mmap.PAGESIZE].sum()

    def numbers(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in self._arrays.items() if "." not in name}

    def offsets(self, column: str, width: int) -> np.ndarray:
        """Where each row starts in a packed column, counted in values of `width` bytes."""
        return self._arrays[f"{column}.offsets"] // width

    def packed(self, column: str, dtype: DTypeLike) -> np.ndarray:
        """A packed column's values, row after row."""
        return self._arrays[f"{column}.bytes"].view(dtype)

    def matrix(self, column: str, width: int, dtype: DTypeLike = np.float32) -> np.ndarray:
        return self.packed(column, dtype).reshape(-1, width)

    def links(self, prefix: str = "") -> Rows:
        """Each row's neighbours and their strengths."""
        neighbours, strengths = f"{prefix}neighbours", f"{prefix}strengths"
        return Rows(self.offsets(neighbours, 4), self.packed(neighbours, np.int32), self.packed(strengths, np.float32))


@dataclass(frozen=True)
class StoredTable:
    """A table where it is stored. This is small, and is what the driver sends to executors."""

    location: Location
    rows: int
    shards: dict[str, str]
    """Each file's checksum."""
    facts: dict[str, Any]

    @classmethod
    def at(cls, location: Location) -> "StoredTable":
        return cls(location, **(location / MANIFEST).read_json())

    @classmethod
    def sealed(
        cls, location: Location, rows: int, facts: dict[str, Any], checksums: Callable[[list[Location]], Iterable[str]]
    ) -> "StoredTable":
        """Make a table of the shards that have been written in a folder."""
        shards = location.children(".parquet")
        table = cls(location, rows, dict(zip([shard.name for shard in shards], checksums(shards), strict=True)), facts)
        table.save_manifest(location)
        return table

    def save_manifest(self, location: Location) -> None:
        (location / MANIFEST).write_json({"rows": self.rows, "shards": self.shards, "facts": self.facts})

    def open(self) -> Table:
        key = hashlib.sha256(json.dumps([self.rows, sorted(self.shards.values())]).encode()).hexdigest()[:32]
        folder = cache_folder("tables") / key
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                _evict_unused(folder.parent)
                draft = folder.with_suffix(".partial")
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                _unpack([self._fetch(name, draft) for name in self.shards], self.rows, draft)
                draft.rename(folder)
            os.utime(folder)
            return Table(folder, self.facts)

    def _fetch(self, name: str, folder: Path) -> Path:
        digest = hashlib.sha256()
        with (folder / name).open("wb") as copy:
            for block in (self.location / name).blocks():
                digest.update(block)
                copy.write(block)
        if digest.hexdigest() != self.shards[name]:
            raise InputError(f"{self.location / name} is damaged: its checksum is not the one it was written with.")
        return folder / name


def open_index(tables: Mapping[str, StoredTable]) -> dict[str, Table]:
    return {name: table.open() for name, table in tables.items()}


def packed_column(offsets: np.ndarray, values: np.ndarray) -> pa.Array:
    """Pack rows of an array, without a copy. The JVM moves bytes far faster than it moves lists."""
    width = values.itemsize * int(np.prod(values.shape[1:]))
    buffers = [None, pa.py_buffer((offsets * width).astype(np.int32)), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def unpacked_column(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """A packed column's offsets and bytes."""
    column = column.cast(pa.large_binary())
    _, offsets, content = column.buffers()
    bounds = np.frombuffer(offsets, np.int64)[column.offset : column.offset + len(column) + 1]
    return bounds - bounds[0], np.frombuffer(content or b"", np.uint8)[bounds[0] : bounds[-1]]


def _unpack(shards: list[Path], rows: int, folder: Path) -> None:
    key, *fields = pq.read_schema(shards[0])
    for field in fields:
        if pa.types.is_primitive(field.type):
            numbers = np.zeros(rows, field.type.to_pandas_dtype())
            for keys, values in _pieces(shards, key.name, field.name):
                numbers[keys] = values.to_numpy(zero_copy_only=False)
            np.save(folder / f"{field.name}.npy", numbers)
            continue
        offsets = np.zeros(rows + 1, np.int64)
        for keys, values in _pieces(shards, key.name, field.name):
            offsets[keys + 1] = pc.binary_length(values)
        np.save(folder / f"{field.name}.offsets.npy", np.cumsum(offsets, out=offsets))
        content = open_memmap(folder / f"{field.name}.bytes.npy", "w+", np.uint8, (int(offsets[-1]),))
        for keys, values in _pieces(shards, key.name, field.name):
            _scatter(*unpacked_column(values), offsets[keys], np.asarray(content))
    for shard in shards:
        shard.unlink()


def _pieces(shards: list[Path], key: str, column: str) -> Iterator[tuple[np.ndarray, pa.Array]]:
    for shard in shards:
        for batch in pq.ParquetFile(shard).iter_batches(16_384, columns=[key, column], use_threads=False):
            yield batch[key].to_numpy(), batch[column]


@kernel
def _scatter(offsets: np.ndarray, content: np.ndarray, starts: np.ndarray, target: np.ndarray) -> None:
    for row in range(len(starts)):
        source, place = content[offsets[row] : offsets[row + 1]], target[starts[row] :]
        for at in range(len(source)):
            place[at] = source[at]


def _evict_unused(cache: Path) -> None:
    for lock in cache.glob("*.lock"):
        for folder in (lock.with_suffix(""), lock.with_suffix(".partial")):
            try:
                if folder.stat().st_mtime < time.time() - UNUSED_SECONDS:
                    shutil.rmtree(folder.rename(folder.with_suffix(".partial")))
            except OSError:  # There is none, or another process is removing it.
                continue
