"""Where nextcart's own files are on this machine."""

import hashlib
import os
import tempfile
import tomllib
from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

PACKAGE = resources.files("nextcart")  # Under spark-submit, this is inside a zip.


def packaged_toml(name: str) -> dict[str, Any]:
    """Read one of the files in `conf/`."""
    return tomllib.loads((PACKAGE / "conf" / f"{name}.toml").read_text(encoding="utf-8"))


def package_files(folder: Traversable = PACKAGE, path: str = "nextcart") -> dict[str, bytes]:
    """The code and configuration that make up this version."""
    files: dict[str, bytes] = {}
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            files |= package_files(entry, f"{path}/{entry.name}")
        elif entry.name.endswith((".py", ".toml", ".html")):
            files[f"{path}/{entry.name}"] = entry.read_bytes()
    return files


@cache
def code_version() -> str:
    """A digest that changes whenever the package does."""
    return hashlib.sha256(b"".join(package_files().values())).hexdigest()[:16]


def cache_folder(name: str) -> Path:
    """A folder for what can be made again: jars, compiled kernels, unpacked indexes, logs."""
    if chosen := os.environ.get("NEXTCART_CACHE"):
        root = Path(chosen).absolute()
    elif os.access(os.path.expanduser("~"), os.W_OK):  # noqa: PTH111 - Path.home() raises for a user with no name
        root = user_cache_path("nextcart")
    else:  # YARN and Kubernetes run executors as users with no home.
        root = Path(tempfile.gettempdir()) / f"nextcart-{os.getuid()}"
        root.mkdir(mode=0o700, exist_ok=True)
        if root.lstat().st_uid != os.getuid():
            raise PermissionError(f"{root} belongs to another user. Set NEXTCART_CACHE to a folder of your own.")
    (root / name).mkdir(parents=True, exist_ok=True)
    return root / name
