"""The files that commands write: Parquet or CSV by their suffix, whole or not at all, and over no one else's."""

import json
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nextcart.errors import InputError
from nextcart.storage import Location

MODEL = "model"


class Output(NamedTuple):
    noun: str
    columns: list[str]
    csv_columns: list[str]

    @property
    def csv_header(self) -> bytes:
        return ",".join(self.csv_columns).encode() + b"\n"

    def refuse_to_replace(self, file: Location) -> None:
        """Only an earlier file of the same kind may be written over."""
        as_csv, header = is_csv(file), self.csv_header
        if not file.exists() or (file.is_file() and not file.info().size):
            return
        if file.is_file() and (file.head(len(header)) == header if as_csv else parquet_columns(file) == self.columns):
            return
        raise InputError(f"{file} exists, and is not a file of {self.noun} that nextcart wrote. Choose another --out.")

    def write(self, batches: Iterable[pa.RecordBatch], file: Location) -> None:
        """For CSV, a batch is what `csv_lines` gives. There is at least one."""
        with file.writing() as out:
            if is_csv(file):
                out.write(self.csv_header)
                for batch in batches:
                    out.write("".join(f"{line}\n" for line in batch[0].to_pylist()).encode())
                return
            rest = iter(batches)
            first = next(rest)
            with pq.ParquetWriter(out, first.schema.remove_metadata()) as writer:
                writer.write_batch(first)
                for batch in rest:
                    writer.write_batch(batch)

    def join(self, parts: list[Location], file: Location) -> None:
        """Make one file of the parts that executors wrote, a piece at a time."""
        if not is_csv(file):
            self.write((batch for part in parts for batch in part.parquet_batches()), file)
            return
        with file.writing() as out:
            out.write(self.csv_header)
            for part in parts:
                for block in part.blocks():
                    out.write(block)


def is_csv(file: Location) -> bool:
    if not file.name.lower().endswith((".csv", ".parquet")):
        raise InputError(f"The name {file.name} must end in .parquet or .csv, which picks the format.")
    return file.name.lower().endswith(".csv")


def csv_lines(columns: Iterable[pa.Array]) -> pa.RecordBatch:
    return pa.record_batch({"line": pc.binary_join_element_wise(*(_quoted(c.cast(pa.string())) for c in columns), ",")})


def joined_ids(lists: pa.Array, as_json: bool) -> pa.Array:
    """Lists of ids as cells. `as_json` is for ids that spaces could not separate."""
    if as_json:
        return pa.array([json.dumps(items, ensure_ascii=False) for items in lists.to_pylist()], pa.string())
    return pc.binary_join(lists.cast(pa.list_(pa.string())), " ")


def sheet_text(ids: pa.Array) -> pa.Array:
    """With an apostrophe before any text that a spreadsheet would take for a formula."""
    return ids if pa.types.is_integer(ids.type) else pc.replace_substring_regex(ids, r"^([=+\-@\t\r])", r"'\1")


def parquet_columns(file: Location) -> list[str]:
    with file.reading() as content:
        try:
            return list(pq.read_schema(content).names)
        except pa.ArrowInvalid:
            return []


def _quoted(cells: pa.Array) -> pa.Array:
    needed = pc.match_substring_regex(cells, '[",\r\n]')
    if not pc.any(needed).as_py():
        return cells
    return pc.if_else(needed, pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', ""), cells)
