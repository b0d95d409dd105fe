"""Writing a Spark frame as a table."""

from typing import Any

from pyspark.sql import DataFrame

from nextcart.index.tables import SHARD_ROWS, StoredTable
from nextcart.spark.cluster import on_executors
from nextcart.storage import Location

CHECKSUM_HERE_BYTES = 32 << 20  # Below this, starting a job takes longer than reading the shards.


def write_table(frame: DataFrame, location: Location, rows: int, **facts: Any) -> StoredTable:
    """Have the executors write a frame whose first column numbers its rows, from 0 to below `rows`."""
    options = {"maxRecordsPerFile": str(SHARD_ROWS), "parquet.enable.dictionary": "false"}
    frame.write.options(**options).parquet(location.url, mode="overwrite")

    def checksums(shards: list[Location]) -> list[str]:
        if sum(shard.info().size for shard in shards) < CHECKSUM_HERE_BYTES:
            return [shard.checksum() for shard in shards]
        return on_executors(frame.sparkSession, Location.checksum, shards)

    return StoredTable.sealed(location, rows, facts, checksums)
