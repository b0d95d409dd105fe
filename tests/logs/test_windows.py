import shutil

import pytest

from nextcart.errors import InputError
from nextcart.logs.source import LogSource
from nextcart.names import DAY, HOUR
from nextcart.settings.logs import Input, Window

MAY = 1_714_521_600_000
ROWS = [(day, 7, MAY + (day - 1) * DAY + 9 * HOUR, f"2024-05-{day:02}") for day in range(1, 6)]


@pytest.fixture(scope="module")
def frame(spark):
    return spark.createDataFrame(ROWS, "session long, aid long, ts long, dt string")


def days(spark, log, **window):
    return sorted(row.session for row in LogSource(spark, log, Window(**window)).read(Input()).events.collect())


def damaged(folder, name):
    (folder / name).mkdir(parents=True)
    (folder / name / "part.parquet").write_bytes(b"PAR1 and then nothing")


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        ({"since": "2d"}, [4, 5]),
        ({"since": "2024-05-02T12:00+02:00", "until": "20240505"}, [3, 4]),
        ({"since": "2d", "until": "1d"}, [3, 4]),
    ],
)
def test_a_window_of_a_frame(spark, frame, window, expected):
    assert days(spark, frame, **window) == expected


def test_only_the_windows_partitions_are_read(spark, frame, tmp_path):
    frame.write.partitionBy("dt").parquet(log := str(tmp_path / "log"))
    before = LogSource(spark, log, Window(since="2d")).identity(Input())
    for name in ("dt=2024-04-30", "dt=2099-01-01", "year=2024/month=3"):
        damaged(tmp_path / "log", name)
    assert days(spark, log, since="2d") == days(spark, log, since="2024-05-04", until="2024-06-01") == [4, 5]
    assert LogSource(spark, log, Window(since="2d")).identity(Input()) == before
    with pytest.raises(InputError, match="no partition between 2024-07-01"):
        days(spark, log, since="2024-07-01", until="2024-07-02")


def test_a_table_is_pruned_too(spark, frame, tmp_path):
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    frame.write.partitionBy("dt").option("path", str(tmp_path / "events")).saveAsTable("events")
    (old,) = (tmp_path / "events" / "dt=2024-05-01").glob("*.parquet")
    shutil.copy(__file__, old)
    assert days(spark, "table:events", since="2d") == [4, 5]
    with pytest.raises(InputError, match="no table absent"):
        days(spark, "table:absent")


def test_a_frame_is_the_same_log_until_its_rows_change(spark, frame):
    same, shuffled, other = (
        LogSource(spark, f).identity(Input()) for f in (frame, frame.repartition(3), frame.limit(4))
    )
    assert same == shuffled != other


@pytest.mark.parametrize(
    ("window", "message"),
    [
        ({"since": "2025-01-01"}, "no events between 2025-01-01"),
        ({"since": "2024-05-03", "until": "2024-05-02"}, "not before"),
    ],
)
def test_an_empty_window_is_named(spark, frame, window, message):
    with pytest.raises(InputError, match=message):
        days(spark, frame, **window)
