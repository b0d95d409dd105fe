"""Running a function that trains a network, through Spark's TorchDistributor."""

import logging
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar, cast

from pyspark.ml.torch.distributor import TorchDistributor
from pyspark.sql import SparkSession

from nextcart.errors import InputError
from nextcart.spark.shipping import package_zip

Result = TypeVar("Result")
GPUS = "CUDA_VISIBLE_DEVICES"


def require_torch(wanted: list[str]) -> None:
    if wanted and not all(map(find_spec, ("torch", "onnx"))):
        raise InputError(
            f"{' and '.join(wanted)} need{'s' * (len(wanted) == 1)} PyTorch. In the checkout, install it with: "
            "make install EXTRAS=dev,neural\nIn an environment of your own: pip install '.[neural]'"
        )


def distribute(spark: SparkSession, work: Callable[[], Result], threads: int) -> Result:
    """Run it on one executor, with a GPU if Spark hands them out or runs on this machine alone."""
    package, payload, context = package_zip().read_bytes(), pickle.dumps(work), spark.sparkContext
    local, visible = context._jsc.sc().isLocal(), {GPUS: os.environ[GPUS]} if GPUS in os.environ else {}

    def start() -> Result:
        os.environ["OMP_NUM_THREADS"] = str(threads)
        if local:  # TorchDistributor hides every GPU that Spark was not told about.
            os.environ.pop(GPUS, None)
            os.environ.update(visible)
        # torchrun starts a new Python, which knows nothing of what Spark shipped. This function travels by value.
        with tempfile.TemporaryDirectory() as folder:
            if not find_spec("nextcart"):
                (Path(folder) / "nextcart.zip").write_bytes(package)
                sys.path.append(f"{folder}/nextcart.zip")
            return pickle.loads(payload)()

    use_gpu = bool(context.getConf().get("spark.task.resource.gpu.amount"))
    distributor = TorchDistributor(num_processes=1, local_mode=False, use_gpu=use_gpu)
    distributor.logger.setLevel(logging.WARNING)
    return cast(Result, distributor.run(start))
