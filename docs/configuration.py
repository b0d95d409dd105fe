"""Prints configuration.md from the settings model. `make docs` runs it."""

import json
from collections.abc import Iterator

from nextcart.settings.layers import load_settings
from nextcart.settings.schema import View
from nextcart.settings.values import Section

INTRODUCTION = """# Configuration

<!-- Written by `make docs` from lib/nextcart/settings. -->

Settings come from the preset, then `--config FILE` (TOML), then each `--set KEY=VALUE`. An unknown key is an error.
A duration is written like `30s`, `10m`, `12h` or `7d`. A time with no zone is UTC.

```toml
seed = 7
rankers.lightgbm.trees = 800

[covisit.views.cart_to_order_in_a_week]
from = ["cart"]
to = ["order"]
within = "7d"
```

## Presets

| Preset | What it has |
|---|---|
| `fast` | Co-visitation and a small perceptron |
| `default` | Also GraphFrames, LightGBM, XGBoost, the blend, and what else is enabled below |
| `full` | Everything: all sources, CatBoost, and the three networks, which need the `neural` extra |

The presets are the files in [conf/presets](../conf/presets), where the default views are listed too.

## Environment

| Variable | Meaning |
|---|---|
| `NEXTCART_CACHE` | The folder for jars, compiled code, unpacked tables and logs, if not `~/.cache/nextcart` |
| `NEXTCART_JARS` | A folder that `nextcart jars DIR` filled. Nothing is then fetched |
| `NEXTCART_IVY_SETTINGS` | An Ivy settings file that names your Maven mirror |
| `MLFLOW_TRACKING_URI` | Your MLflow server, if not `RUN/mlflow.db` (the cache folder, when `RUN` is a URL) |
| `JAVA_HOME`, `SPARK_HOME` | The Java and the Spark to use, if not the ones on `PATH` and in `pyspark` |

## Settings

| Key | Default | Meaning |
|---|---|---|"""


def rows(section: Section, prefix: str = "") -> Iterator[str]:
    values = section.model_dump(mode="json")
    for name, field in type(section).model_fields.items():
        key, value = field.alias or name, getattr(section, name)
        if name == "views":
            yield from rows(View(), f"{prefix}views.NAME.")
        elif isinstance(value, Section):
            yield from rows(value, f"{prefix}{key}.")
        else:
            shown = "" if value is None else f"`{json.dumps(values[key])}`"
            yield f"| `{prefix}{key}` | {shown} | {field.description} |"


if __name__ == "__main__":
    print(INTRODUCTION, *rows(load_settings()), sep="\n")
