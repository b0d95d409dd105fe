import json
import re
import shutil

import pytest

from nextcart.report import charts
from nextcart.report.page import advice

CHARTS = """recall days funnel sessions items lengths novelty sources weights importance rankers map
roc precision calibration demand stages"""


def test_the_page_leads_with_the_runs_recall_and_has_every_chart(trained):
    page, recall = (trained / "report.html").read_text(), json.loads((trained / "metrics.json").read_text())["recall"]
    assert f"held <b>{recall['blend']['total']:.1%}</b>" in page
    assert re.findall(r'<div id="(\w+)"></div></figure>', page) == CHARTS.split()
    assert [file.read_text() for file in trained.glob("mlflow/*/artifacts/model/report.html")] == [page]


def test_a_weak_model_gets_advice():
    def scores(total, margin=0.01):
        return {"total": total, "total_low": total - margin, "total_high": total + margin}

    good = {"blend": scores(0.5), "popular": scores(0.1), "first_stage": scores(0.4), "ceiling": scores(0.7)}
    assert not list(advice({"recall": good}))
    (line,) = advice({"recall": good | {"popular": scores(0.49)}})
    assert "not clearly better than the popular list" in line


def test_a_name_on_the_map_is_text():
    points = {"names": ["<a href='x'>"], "x": [0], "y": [0], "events": [1]}
    trace = charts.item_map(points, ["<b>"])["data"][1]
    assert (trace["name"], trace["text"]) == ("&lt;b&gt;", ["&lt;a href='x'&gt;<br>&lt;b&gt;<br>1 events"])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_chromium_draws_it_offline(trained):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context(offline=True).new_page()
        faults, requests = [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.extend([message.text] * (message.type == "error")))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((trained / "report.html").as_uri())
        for chart in CHARTS.split():
            page.wait_for_selector(f"#{chart} .trace", state="attached")
        page.locator("#map .point").last.hover(force=True)
        assert re.fullmatch(r"\d+community \d+[\d,]+ events", page.locator("#map .hovertext").text_content())
        assert (faults, requests) == ([], [page.url])
