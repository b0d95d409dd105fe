"""Files of lists: Parquet, or OTTO's CSV."""

import csv
import json
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nextcart.errors import InputError
from nextcart.names import ITEMS, SESSION, Action
from nextcart.storage import Location

TYPE = "type"
SCORES = "scores"
MODEL = "model"
COLUMNS = [SESSION, TYPE, ITEMS, SCORES, MODEL]
CSV_COLUMNS = ["session_type", "labels"]
CSV_HEADER = b"session_type,labels\n"


def is_csv(file: Location) -> bool:
    if not file.name.lower().endswith((".csv", ".parquet")):
        raise InputError(f"The name {file.name} must end in .parquet or .csv, which picks the format.")
    return file.name.lower().endswith(".csv")


def refuse_to_replace(file: Location) -> None:
    """Only an earlier file of lists may be written over."""
    as_csv = is_csv(file)
    if not file.exists() or (file.is_file() and not file.info().size):
        return
    if file.is_file() and (file.head(len(CSV_HEADER)) == CSV_HEADER if as_csv else _parquet_columns(file) == COLUMNS):
        return
    raise InputError(f"{file} exists, and is not a file of lists that nextcart wrote. Choose another --out.")


def csv_lines(lists: pa.RecordBatch, as_json: bool) -> pa.Array:
    """Each row as a line of CSV. `as_json` is for ids that spaces could not separate."""
    if as_json:
        labels = pa.array([json.dumps(items, ensure_ascii=False) for items in lists[ITEMS].to_pylist()], pa.string())
    else:
        labels = pc.binary_join(lists[ITEMS].cast(pa.list_(pa.string())), " ")
    key = pc.binary_join_element_wise(lists[SESSION].cast(pa.string()), lists[TYPE], "_")
    return pc.binary_join_element_wise(_quoted(key), _quoted(labels), ",")


def join_parts(parts: list[Location], file: Location) -> None:
    """Make one file of the parts that executors wrote, a piece at a time."""
    with file.writing() as out:
        if is_csv(file):
            out.write(CSV_HEADER)
            for part in parts:
                for block in part.blocks():
                    out.write(block)
            return
        with parts[0].reading() as first, pq.ParquetWriter(out, pq.read_schema(first).remove_metadata()) as writer:
            for part in parts:
                for batch in part.parquet_batches():
                    writer.write_batch(batch)


def read_lists(file: Location) -> Iterator[tuple[str, str, list[str]]]:
    """Each list's session, type and items, all as text."""
    types = {action.plural for action in Action}
    for session, kind, items in _csv_rows(file) if is_csv(file) else _parquet_rows(file):
        if kind not in types:
            raise InputError(f"{file} has a list of type {kind[:40]!r}. The types are clicks, carts and orders.")
        yield session, kind, items


def _csv_rows(file: Location) -> Iterator[tuple[str, str, list[str]]]:
    rows = csv.reader(file.lines())
    try:
        if [name.strip().lower() for name in next(rows, [])] != CSV_COLUMNS:
            raise InputError(f"{file} is not a file of lists: its first line is not {','.join(CSV_COLUMNS)}")
        for key, labels in filter(any, rows):
            session, _, kind = key.strip().rpartition("_")
            yield session, kind, list(map(str, json.loads(labels))) if labels.startswith('["') else labels.split()
    except (ValueError, csv.Error) as error:
        raise InputError(f"Line {rows.line_num} of {file} is not a list, such as: 12_clicks,7 8 9") from error


def _parquet_rows(file: Location) -> Iterator[tuple[str, str, list[str]]]:
    schema = pa.schema({SESSION: pa.string(), TYPE: pa.string(), ITEMS: pa.list_(pa.string())})
    if not set(schema.names) <= set(_parquet_columns(file)):
        raise InputError(f"{file} is not a Parquet file of lists, with the columns {', '.join(schema.names)}.")
    for batch in file.parquet_batches(schema.names):
        yield from zip(*batch.cast(schema).to_pydict().values(), strict=True)


def _parquet_columns(file: Location) -> list[str]:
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
