"""Files with a row for each item, written from the model alone, without Spark."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from nextcart.candidates.shortlist import SESSIONS_AT_ONCE
from nextcart.demand.forecast import OPEN, RATES, Forecaster
from nextcart.index.ids import ItemIds
from nextcart.model.folder import StoredModel
from nextcart.model.policy import Policy
from nextcart.model.scorer import Scorer
from nextcart.names import ITEM, SECOND
from nextcart.outputs import MODEL, Output, csv_lines, is_csv, joined_ids, sheet_text
from nextcart.storage import Location

_DEMAND_COLUMNS = [ITEM, "expected_orders", "low", "high", "start", "days", MODEL]
DEMAND = Output("demand", _DEMAND_COLUMNS, _DEMAND_COLUMNS)
SIMILAR = Output("similar items", [ITEM, "similar", "scores", MODEL], [ITEM, "similar"])
BATCHES_PER_WRITE = 64


def write_demand(model: StoredModel, days: int, out: Location) -> dict[str, int]:
    """Each item's orders in the days after the log's end, most first."""
    DEMAND.refuse_to_replace(out)
    table = model.forecast("demand").open()
    forecaster, rates = Forecaster(*table.facts["forecaster"]), np.column_stack([table[name] for name in RATES])
    expected = forecaster.per_day(rates.astype(np.float64)) * np.resize(table.facts["rhythm"], days).sum() + table[OPEN]
    order = np.argsort(-expected, kind="stable")
    ids, (low, high) = ItemIds(model.index["ids"].open()).ids(order), forecaster.interval(expected[order])
    start = datetime.fromtimestamp(model.newest_event // SECOND, UTC)
    columns = [pa.array(values.round(4)) for values in (expected[order], low, high)]
    columns += [pa.repeat(value, len(order)) for value in (start, days, model.version)]
    rows = csv_lines([sheet_text(ids), *columns]) if is_csv(out) else pa.record_batch([ids, *columns], DEMAND.columns)
    DEMAND.write([rows], out)
    return {"items": len(order), "expected_orders": round(expected.sum())}


def write_similar(model: StoredModel, policy: Policy, out: Location) -> dict[str, int]:
    SIMILAR.refuse_to_replace(out)
    scorer = Scorer(model, policy)
    as_json, every = not scorer.ids.are_words, np.arange(len(scorer.ids))

    def rows(items: np.ndarray) -> pa.RecordBatch:
        found = scorer.shortlister.nearest(items)
        lists = (
            pa.ListArray.from_arrays(found.offsets, each) for each in (scorer.ids.ids(found.columns), found.values)
        )
        ids, (similar, scores) = scorer.ids.ids(items), lists
        if is_csv(out):
            return csv_lines([ids, joined_ids(similar, as_json)])
        return pa.record_batch([ids, similar, scores, pa.repeat(model.version, len(items))], SIMILAR.columns)

    def batches() -> Iterator[pa.RecordBatch]:
        for many in _pieces(every, SESSIONS_AT_ONCE * BATCHES_PER_WRITE):
            yield pa.concat_batches(list(map(rows, _pieces(many, SESSIONS_AT_ONCE))))

    SIMILAR.write(batches(), out)
    return {"items": len(every)}


def _pieces(items: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(items, range(size, len(items), size))
