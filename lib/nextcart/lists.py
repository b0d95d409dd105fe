"""Files of lists: Parquet, or OTTO's CSV."""

import csv
import json
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from nextcart.errors import InputError
from nextcart.names import COMBINED, ITEMS, SESSION, Action
from nextcart.outputs import MODEL, Output, csv_lines, is_csv, joined_ids, parquet_columns
from nextcart.storage import Location

TYPE = "type"
SCORES = "scores"
CSV_COLUMNS = ["session_type", "labels"]
LISTS = Output("lists", [SESSION, TYPE, ITEMS, SCORES, MODEL], CSV_COLUMNS)


def list_lines(lists: pa.RecordBatch, as_json: bool) -> pa.RecordBatch:
    key = pc.binary_join_element_wise(lists[SESSION].cast(pa.string()), lists[TYPE], "_")
    return csv_lines([key, joined_ids(lists[ITEMS], as_json)])


def read_lists(file: Location) -> Iterator[tuple[str, str, list[str]]]:
    """Each list's session, type and items, all as text."""
    types = {action.plural for action in Action}
    for session, kind, items in _csv_rows(file) if is_csv(file) else _parquet_rows(file):
        if kind in types:
            yield session, kind, items
        elif kind != COMBINED:
            raise InputError(f"{file} has a list of type {kind[:40]!r}. The types are clicks, carts and orders.")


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
    if not set(schema.names) <= set(parquet_columns(file)):
        raise InputError(f"{file} is not a Parquet file of lists, with the columns {', '.join(schema.names)}.")
    for batch in file.parquet_batches(schema.names):
        yield from zip(*batch.cast(schema).to_pydict().values(), strict=True)
