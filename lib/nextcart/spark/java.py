"""The Java that Spark will start. The Makefile runs this before installing, so it imports no dependency."""

import os
import re
import shutil
import subprocess
import sys

from nextcart.errors import NextcartError

VERSIONS = {"3": (17, 11), "4": (17, 21)}
"""By Spark's major version. On 21, Spark 3.5 starts and then fails at the first Arrow batch."""
INSTALL = (
    "brew install --cask temurin@17"
    if sys.platform == "darwin"
    else "sudo apt-get install openjdk-17-jre-headless   (or: sudo dnf install java-17-openjdk-headless)"
)


def checked_java(spark: str = "3") -> str:
    """The path of `java`, once it is known to be a version that this Spark works on."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(f"{home}/bin/java" if home else "java")
    said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    version = re.search(r'version "(?:1\.)?(\d+)', said)
    if java and version and int(version[1]) in VERSIONS[spark]:
        return java
    found = f"{java} is Java {version[1]}" if version else f"there is none in {home or 'PATH'}"
    raise NextcartError(
        f"Spark {spark} needs Java {' or '.join(map(str, VERSIONS[spark]))}, and {found}.\n"
        f"Install it with: {INSTALL}\nIf you have several, point JAVA_HOME at the right one."
    )


if __name__ == "__main__":
    try:
        checked_java()
    except NextcartError as error:
        sys.exit(str(error))
