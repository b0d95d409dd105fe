"""The Spark on this machine."""

import os
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from nextcart.errors import NextcartError


@dataclass(frozen=True)
class Installation:
    home: Path

    @classmethod
    def find(cls) -> "Installation":
        """The Spark in SPARK_HOME, or else the one inside pyspark."""
        pyspark = find_spec("pyspark")
        return cls(Path(os.environ.get("SPARK_HOME") or Path((pyspark and pyspark.origin) or "").parent))

    def version_of(self, library: str) -> str | None:
        """The version of a library among Spark's own jars."""
        names = (re.fullmatch(rf"{library}(?:_[\d.]+)?-(\d.*)\.jar", jar.name) for jar in self.home.glob("jars/*"))
        return next((match[1] for match in names if match), None)

    @property
    def major(self) -> str:
        version = self.version_of("spark-core")
        if not version or not version.startswith(("3.5", "4.")):
            raise NextcartError(f"nextcart needs Spark 3.5 or 4, and {self.home} holds {version or 'no Spark'}.")
        return version[0]
