"""The Spark and the Java on this machine."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from nextcart.errors import NextcartError
from nextcart.home import packaged_toml

INSTALL_JAVA = {
    "darwin": "brew install --cask temurin@17",
    "linux": "sudo apt-get install openjdk-17-jre-headless   (or: sudo dnf install java-17-openjdk-headless)",
}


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

    @property
    def needs(self) -> dict[str, list]:
        """The Java versions and the jars that go with this Spark."""
        return packaged_toml("jars")[f"spark{self.major}"]

    def java(self) -> str:
        """The Java that Spark will start, once it is known to be a version that works."""
        home = os.environ.get("JAVA_HOME")
        java = shutil.which(f"{home}/bin/java" if home else "java")
        said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
        version = re.search(r'version "(?:1\.)?(\d+)', said)
        if java and version and int(version[1]) in self.needs["java"]:
            return java
        found = f"{java} is Java {version[1]}" if version else f"there is none in {home or 'PATH'}"
        raise NextcartError(
            f"Spark {self.major} needs Java {' or '.join(map(str, self.needs['java']))}, and {found}.\n"
            f"Install it with: {INSTALL_JAVA.get(sys.platform, INSTALL_JAVA['linux'])}\n"
            "If you have several, point JAVA_HOME at the right one."
        )
