"""nextcart on Airflow 3: `train` once a week, `refresh` on the other days, and then `recommend`.

Copy this to your DAGs folder, and set the names below. A worker needs a checkout with `make install` done.
"""

import shlex
from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task

SUBMIT = ["/opt/nextcart/spark-submit.sh", "--master", "spark://master:7077"]
LOG = "s3a://shop/events"
RUN = "s3a://shop/run"
LISTS = "s3a://shop/lists/{{ dag_run.run_after | ds }}.parquet"
HISTORY = "90d"
TRAINING_DAY = 0  # Monday.


def job(name: str, *arguments: str, **options: object) -> BashOperator:
    """A job that is tried again reuses the stages that it had finished."""
    return BashOperator(task_id=name, bash_command=shlex.join([*SUBMIT, name, *arguments]), **options)


with DAG(
    "nextcart",
    schedule="0 3 * * *",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    default_args={"retries": 1, "retry_delay": timedelta(minutes=5)},
) as dag:

    @task.branch
    def choose(dag_run=None, prev_start_date_success=None) -> str:
        return "train" if dag_run.run_after.weekday() == TRAINING_DAY or not prev_start_date_success else "refresh"

    @task(trigger_rule="one_failed", retries=0)
    def fail() -> None:
        raise RuntimeError("A job failed, or its model was not published. Any earlier model is still in use.")

    models = [job("train", LOG, "--out", RUN, "--since", HISTORY), job("refresh", RUN, LOG, "--since", HISTORY)]
    # The lists are written even if today's model was turned down, and the DAG's run then fails so that someone looks.
    lists = job("recommend", RUN, LOG, "--since", "1d", "--out", LISTS, trigger_rule="all_done")
    choose() >> models >> lists
    [*models, lists] >> fail()
