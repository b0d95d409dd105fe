import gzip
import json
import re
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nextcart.errors import InputError
from nextcart.logs.descriptions import descriptions_in
from nextcart.logs.events import clean_events
from nextcart.logs.files import list_files, read_files
from nextcart.settings.logs import Input

T = 1_711_965_600_000  # 2024-04-01 10:00 UTC
LATER = T + 14 * 86_400_000
EVENTS = [(1, 7, T, 0), (1, 8, T + 60_000, 1), (2, 0, LATER, 2)]
CLEAN = f"session,aid,ts,type\n1,7,{T},clicks\n1,8,{T + 60_000},carts\n2,0,{LATER},orders\n"


def read(spark, path, **settings):
    settings = Input(**settings)
    return clean_events(read_files(spark, str(path), list_files(spark, str(path)), settings), settings)


def events_in(spark, path, **settings):
    return sorted(map(tuple, read(spark, path, **settings).events.collect()))


def written(folder, content, name="log.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def with_times(*times):
    rows = zip(["1;7;clicks", "1;8;carts", "2;0;orders"], times, strict=True)
    return "session;aid;type;ts\n" + "".join(f"{row};{time}\n" for row, time in rows)


FORMS = {
    "clean": CLEAN,
    "spreadsheet": "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n") + ";;;\r\n",
    "title and empty rows": "Events, April\n\n" + CLEAN.replace("\n", "\n\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).replace("clicks", '"clicks"'),
    "old line ends": CLEAN.replace("\n", "\r"),
    "a line break in a note": CLEAN.replace("type", "type,note").replace("carts", 'carts,"red,\nsince 2024"'),
    "tabs and capitals": CLEAN.upper().replace(",", "\t"),
    "padded and quoted": CLEAN.replace(",", ", ").replace("carts", '"Add to cart"'),
    "other names": CLEAN.replace("session,aid,ts,type", "User Session,product_id,Timestamp,event_type"),
    "floats from pandas": re.sub(r"(?m)^(\d),(\d),", r"\1.0,\2.0,", CLEAN),
    "full-width letters": CLEAN.replace("carts", "\uff43\uff41\uff52\uff54\uff53"),
    "seconds": with_times(T / 1000, T // 1000 + 60, LATER // 1000),
    "microseconds": with_times(T * 1000, (T + 60_000) * 1000, LATER * 1000),
    "zones": with_times("2024-04-01 10:00:00 UTC", "2024-04-01T12:01:00+02:00", "2024-04-15 10:00"),
    "day first": with_times("01.04.2024 10:00", "01.04.2024 10:01", "15.04.2024 10:00"),
    "month first": with_times("4/1/2024 10:00 AM", "4/1/2024 10:01 AM", "4/15/2024 10:00 AM"),
    "flat json": "\n".join(json.dumps(dict(zip(["session", "aid", "ts", "type"], e, strict=True))) for e in EVENTS),
    "otto": "\n".join(
        json.dumps({"session": s, "events": [{"aid": e[1], "ts": e[2], "type": e[3]} for e in EVENTS if e[0] == s]})
        for s in (1, 2)
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_events(spark, tmp_path, form):
    assert events_in(spark, written(tmp_path, FORMS[form], "log [1].txt")) == EVENTS


@pytest.mark.parametrize("broken", ['1,7,{},clicks,"5 inch', '1,"7,{},clicks'])
def test_an_open_quote_does_not_hide_the_rows_below_it(spark, tmp_path, broken):
    rows = [f"{session},8,{T},clicks," for session in range(500)]
    log = written(tmp_path, "\n".join(["session,aid,ts,type,note", *rows, broken.format(T), *rows]))
    with pytest.raises(InputError, match="never closed, in the row 1, 7"):
        read(spark, log)


def test_prices_as_they_are_written(spark, tmp_path):
    prices = {"$1,299.50": 1299.5, "1.299,50 EUR": 1299.5, "1\u00a0299,5 kr.": 1299.5, "Fr. 1'299.-": 1299, "1e2": 100}
    prices |= {"$.50": 0.5, "Rs.50": 50} | dict.fromkeys(["#DIV/0!", "10-20", "2 for 5", "-$5", "n/a"])
    rows = [f"1;{item};{T};{price}" for item, price in enumerate(prices)]
    described = descriptions_in(read(spark, written(tmp_path, "\n".join(["session;aid;ts;price", *rows]))).events)
    assert [row.price for row in described.sort("item").collect()] == list(prices.values())


def test_a_folder_of_files_with_different_layouts(spark, tmp_path):
    written(tmp_path, gzip.compress(CLEAN.rpartition("2,0")[0].encode()), "a.csv.gz")
    written(tmp_path, f"aid;type;session;ts\n0;orders;2;{LATER}\n", "b.csv")
    assert events_in(spark, tmp_path) == events_in(spark, tmp_path / "*.csv*") == EVENTS


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_a_column_that_is_in_the_folders_names(spark, tmp_path, form):
    frame = spark.createDataFrame(EVENTS, "session long, aid long, ts long, type int")
    frame.write.partitionBy("type").option("header", True).format(form).save(str(tmp_path / "log"))
    assert events_in(spark, tmp_path / "log") == events_in(spark, tmp_path / "log" / "type=*") == EVENTS


@pytest.mark.parametrize("time_format", ["%d/%m/%Y", "seconds"])
def test_a_time_format_that_is_none_is_named(spark, tmp_path, time_format):
    with pytest.raises(InputError, match="Spark pattern"):
        read(spark, written(tmp_path, CLEAN), time_format=time_format)


@pytest.mark.parametrize("kind", [pa.timestamp("ns"), pa.timestamp("us"), pa.timestamp("ms", "Asia/Tokyo")])
def test_parquet_timestamps(spark, tmp_path, kind):
    sessions, items, times, actions = zip(*EVENTS, strict=True)
    moments = pa.array([datetime.fromtimestamp(time / 1000, UTC) for time in times]).cast(kind)
    pq.write_table(pa.table({"session": sessions, "aid": items, "ts": moments, "type": actions}), tmp_path / "log")
    assert events_in(spark, tmp_path / "log") == EVENTS


@pytest.mark.parametrize("ids", [["007", "7", "a b, #c", "3f2504e0-4f89-11d3-9a0c-0305e82c3301"], [0, 2**53 + 1, -5]])
def test_ids_stay_as_they_came(spark, tmp_path, ids):
    log = written(tmp_path, "session,aid,ts\n" + "".join(f'1,"{item}",{T}\n' for item in ids))
    assert [event[1] for event in events_in(spark, log)] == sorted(ids)
    assert "action" not in read(spark, log).columns


def test_the_users_own_names_and_words(spark, tmp_path):
    log = written(tmp_path, CLEAN.partition("\n")[2].replace("carts", "fav"))
    own = {"header": ["s", "thing", "ts", "type"], "columns": {"session": "s", "item": "thing"}}
    assert events_in(spark, log, **own, actions={"cart": ["fav"]}) == EVENTS


def test_every_row_is_used_or_counted(spark, tmp_path):
    log = written(tmp_path, CLEAN + f"3,1,{T},wish\n3,,{T},clicks\n3,1,never,clicks\n3,1,{T},clicks,extra\n")
    found = read(spark, log, max_unreadable=0.9)
    assert found.actions == {"clicks": 1, "carts": 1, "orders": 1}
    assert found.set_aside == {"the action 'wish'": 1, "no item": 1, "an unreadable time": 1, "a broken line": 1}
    assert ("an unreadable time", "3", "1", "never", "clicks", None) in map(tuple, found.rejected.collect())
    assert found.rejected.count() == 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("session,aid,ts\n", "has no events"),
        ("when,visitor,thing,action\n1,2,3,4\n", "no item column. It has: when, visitor, thing, action"),
        (CLEAN.partition("\n")[2], "has no header"),
        (with_times("03/04/2024", "04/04/2024", "05/04/2024"), "day first or month first"),
        (with_times(45383.41, 45383.42, 45397.5), "spreadsheet"),
        (CLEAN + "3,1,never,clicks\n", "1 of the 4 rows .* an unreadable time, such as: 3, 1, never"),
        (f"session,aid,ts,type\n1,7,{T},ojeada\n", "None of the actions .* ojeada"),
        (f"session,aid,ts\n1,café,{T}\n".encode("cp1252"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("// exported on Monday\n" + FORMS["otto"], "a broken line, such as: .*// exported"),
        (b"PAR1 and then nothing", "cut short"),
        (FORMS["otto"] + '\n{"session": 3, "eve', "a broken line"),
    ],
)
def test_what_cannot_be_read_is_named(spark, tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(spark, written(tmp_path, content))


def test_the_machines_zone_does_not_matter(spark, tmp_path):
    zones = spark.sparkContext._jvm.java.util.TimeZone
    usual = zones.getDefault()
    zones.setDefault(zones.getTimeZone("America/Los_Angeles"))
    try:
        assert [events_in(spark, written(tmp_path, FORMS[form])) for form in ("zones", "day first")] == [EVENTS] * 2
    finally:
        zones.setDefault(usual)
