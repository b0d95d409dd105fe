"""A published model's settings, metrics, stage times and files, in MLflow."""

import logging
import os
import re
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from nextcart.evaluation.curves import TREES_PER_POINT
from nextcart.home import cache_folder
from nextcart.progress import console, stage_line
from nextcart.settings.schema import Settings
from nextcart.storage import Location

ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",  # It starts at import.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
LONGEST_PARAMETER = 500
_connecting = threading.Lock()


def track(run: Location, model: Location, settings: Settings, metrics: dict[str, Any]) -> None:
    """The model is already in use, so a tracking server that fails costs only a warning."""
    started = time.perf_counter()
    try:
        run_id = _log(run, model, settings, metrics)
    except Exception as error:
        # Its message may quote the server's address, and with it a password.
        console.print(
            f"The model is published, but MLflow did not take it ({type(error).__name__}). Check MLFLOW_TRACKING_URI.",
            style="yellow",
        )
    else:
        stage_line("mlflow", time.perf_counter() - started, {"run": run_id})


def prepare_tracking(run: Location) -> None:
    """Importing MLflow and making its database takes seconds, which can pass while Spark works."""

    def connect() -> None:
        with suppress(Exception):  # `track` meets the same failure, and reports it.
            _client(run)

    threading.Thread(target=connect).start()


def _client(run: Location) -> tuple[Any, str | None]:
    """A client, and the folder for artifacts if the server does not choose it."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    with _connecting:
        import mlflow

        for noisy in ("mlflow.store", "alembic"):
            logging.getLogger(noisy).setLevel(logging.WARNING)
        if mlflow.is_tracking_uri_set():
            return mlflow.MlflowClient(), None
        home = run.path if run.is_local else cache_folder("mlflow")  # SQLite needs a disk.
        return mlflow.MlflowClient(f"sqlite:///{quote(str(home))}/mlflow.db"), f"{home}/mlflow"


def _log(run: Location, model: Location, settings: Settings, metrics: dict[str, Any]) -> str:
    client, artifacts = _client(run)
    from mlflow.entities import Metric, Param

    name = settings.tracking.experiment
    experiment = client.get_experiment_by_name(name)
    experiment_id = experiment.experiment_id if experiment else client.create_experiment(name, artifacts)

    run_id, now = client.create_run(experiment_id, run_name=model.name).info.run_id, int(time.time() * 1000)
    numbers = [Metric(key, float(value), now, 0) for key, value in _flat(metrics) if isinstance(value, int | float)]
    for stage in ("networks", "rankers"):
        for member, curve in metrics.get("stages", {}).get(stage, {}).get("curves", {}).items():
            name, step = ("loss", 1) if stage == "networks" else ("validation_ndcg", TREES_PER_POINT)
            numbers += [Metric(f"{member}.{name}", value, now, step * at) for at, value in enumerate(curve, 1)]
    client.log_batch(
        run_id,
        numbers,
        [Param(key, str(value)[:LONGEST_PARAMETER]) for key, value in _flat(settings.model_dump(mode="json"))],
    )
    if model.is_local:
        client.log_artifacts(run_id, model.path, "model")
    else:
        with tempfile.TemporaryDirectory() as copy:
            model.copy_to(Location.of(copy))
            client.log_artifacts(run_id, copy, "model")
    _log_flavour(client, run_id)
    client.set_terminated(run_id)
    return str(run_id)


def _log_flavour(client: Any, run_id: str) -> None:
    """The files that make a model's folder an MLflow model."""
    from mlflow import models, pyfunc

    flavoured = models.Model(artifact_path="model", run_id=run_id)
    pyfunc.add_to_model(flavoured, loader_module="nextcart.model.pyfunc")
    client.log_text(run_id, flavoured.to_yaml(), "model/MLmodel")
    client.log_text(run_id, f"nextcart=={version('nextcart')}\n", "model/requirements.txt")


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        name = prefix + re.sub(r"[^\w ]", "", key)
        yield from _flat(value, f"{name}.") if isinstance(value, Mapping) else [(name, value)]
