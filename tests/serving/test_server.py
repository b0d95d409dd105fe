import json
import os
import re
import shutil
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

from nextcart import Recommender
from nextcart.model.versions import put_in_use
from nextcart.storage import Location
from tests.cluster.hosts import wait_for
from tests.samples import EVENT

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Server(NamedTuple):
    url: str
    run: Path
    process: subprocess.Popen

    def ask(self, path, body=None):
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        try:
            with DIRECT.open(
                urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"})
            ) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def json(self, path, body=None):
        status, text = self.ask(path, body)
        assert status == 200, text
        return json.loads(text)


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    run = tmp_path_factory.mktemp("served")
    shutil.copytree(trained / "models", run / "models")
    shutil.copy(trained / "current.json", run)
    (run / "blocked.txt").write_text("")
    command = [
        sys.executable,
        "-m",
        "nextcart",
        "serve",
        run,
        "--port=0",
        f"--set=rules.blocked_file={run}/blocked.txt",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Server(
                next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line))), run, process
            )
        finally:
            process.terminate()


def test_requests_that_arrive_together_get_the_recommenders_answers(server):
    model = Recommender.load(server.run)
    sessions = [
        [EVENT | {"aid": item + step, "ts": EVENT["ts"] + step} for step in range(item % 5)] for item in range(80)
    ]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda events: server.json("/recommend", {"events": events}), sessions))
    assert answers == [vars(model.recommend(events)) | {"model": model.version} for events in sessions]
    assert server.json("/similar/7")["similar"] == model.similar(7)
    assert [why["item"] for why in server.json("/explain", {"events": [EVENT]})["carts"]] == model.recommend(
        [EVENT]
    ).carts
    assert 'nextcart_request_seconds_count{route="/recommend",status="200"} 80' in server.ask("/metrics")[1]


def test_it_listens_on_loopback_alone(server):
    listening = [
        each.laddr.ip for each in psutil.Process(server.process.pid).net_connections() if each.status == "LISTEN"
    ]
    assert listening == ["127.0.0.1"]


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ({}, 422, '"events"'),
        ({"events": [EVENT, {"aid": 7}]}, 422, '1,"ts"'),
        ({"events": [EVENT | {"aid": None}]}, 422, '"aid"'),
        ({"events": [EVENT | {"aid": "\ud800"}]}, 422, '"aid"'),
        ({"events": [EVENT | {"ts": float("nan")}]}, 422, "events[0].ts"),
        ({"events": [EVENT | {"type": "wish"}]}, 422, "events[0].type"),
        ({"events": [EVENT] * 5001}, 422, "at most 5000"),
        (b"{", 422, "JSON"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_request_is_named(server, body, status, named):
    found, text = server.ask("/recommend", body)
    assert (found, named in text) == (status, True), text


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_refused(server, chunked):
    body = b" " * (2**20 + 1)
    with closing(HTTPConnection(server.url.removeprefix("http://"))) as connection:
        connection.request("POST", "/recommend", [body] if chunked else body, {"Content-Type": "application/json"})
        assert connection.getresponse().status == 413


@pytest.mark.slow
def test_no_request_of_schemathesis_breaks_it(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--checks", checks]
    environment = os.environ | {"NO_PROXY": "127.0.0.1"}
    done = subprocess.run(
        [*command, "--seed=1", "--max-examples=100"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_new_stock_and_a_new_model_are_taken_up_without_dropping_a_request(server):
    def first_click():
        return server.json("/recommend", {"events": [EVENT]})["clicks"][0]

    def keep_asking():
        while not finished.is_set():
            first_click()

    finished, best, old, new = (
        threading.Event(),
        first_click(),
        server.json("/health")["version"],
        "29990101-000000-000",
    )
    with ThreadPoolExecutor(2) as pool:
        askers = [pool.submit(keep_asking) for _ in range(2)]
        try:
            (server.run / "blocked.txt").write_text(f"{best}\n")
            wait_for(lambda: first_click() != best, "the blocked item")

            put_in_use(Location.of(server.run), new, keep=5)  # There is no such model yet.
            wait_for(lambda: server.json("/health")["status"] == "stale", "the warning")
            manifest = shutil.copytree(server.run / "models" / old, server.run / "draft") / "model.json"
            manifest.write_text(manifest.read_text().replace(old, new))
            manifest.parent.rename(server.run / "models" / new)
            wait_for(lambda: server.json("/health") == {"status": "ok", "version": new, "model": new}, "the new model")
        finally:
            finished.set()
    assert [asker.exception() for asker in askers] == [None, None]
    assert first_click() != best
