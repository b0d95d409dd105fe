"""The package in environments of its own, outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "PYSPARK_"))}


def run(*command, folder, **environment):
    done = subprocess.run(command, cwd=folder, env=CLEAN | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def installed(folder, *wanted):
    run(UV, "venv", "--python", sys.executable, "venv", folder=folder)
    run(UV, "pip", "install", "--python", "venv", *wanted, folder=folder)
    return folder / "venv" / "bin"


@pytest.mark.parametrize(
    "source", [pytest.param("wheel", marks=pytest.mark.wheel), pytest.param("git", marks=pytest.mark.slow)]
)
def test_an_installed_package_runs_the_demo(source, tmp_path):
    if source == "wheel":
        run(UV, "build", "--out-dir", tmp_path, CHECKOUT, folder=tmp_path)
    package = next(tmp_path.glob("*.whl"), f"git+{CHECKOUT.as_uri()}")
    programs = installed(tmp_path, "--constraint", CHECKOUT / "constraints.txt", package)
    preset = "fast" if source == "wheel" else "default"
    assert "likely to order" in run(programs / "nextcart", "demo", "--preset", preset, folder=tmp_path)
    assert "How good is the model?" in (tmp_path / "runs/demo/report.html").read_text()


@pytest.mark.slow
def test_airflow_imports_the_dag(tmp_path):
    program = """
import datetime, json, runpy, sys, types
dag = runpy.run_path(sys.argv[1])["dag"]
dag.validate()
choose = dag.get_task("choose").python_callable
days = [types.SimpleNamespace(run_after=datetime.datetime(2026, 6, day)) for day in range(1, 8)]
assert [choose(day, True) for day in days] == ["train"] + ["refresh"] * 6
assert choose(days[3], None) == "train"
assert dag.get_task("recommend").upstream_task_ids == {"train", "refresh"}
print(dag.get_task("refresh").bash_command)
"""
    python = installed(tmp_path, "apache-airflow>=3,<4") / "python"
    printed = run(python, "-c", program, CHECKOUT / "conf/airflow_dag.py", folder=tmp_path, AIRFLOW_HOME=str(tmp_path))
    assert "refresh s3a://shop/run s3a://shop/events --since 90d" in printed
