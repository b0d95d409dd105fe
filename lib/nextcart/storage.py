"""Paths on a local disk or an object store, without a JVM."""

import hashlib
import io
import json
import os
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from nextcart.errors import InputError, NextcartError

S3_SCHEMES = ("s3", "s3a")

# Each setting of Arrow's S3 client: Hadoop's name for it, and its environment variables.
S3_SETTINGS = {
    "access_key": ("fs.s3a.access.key", ["AWS_ACCESS_KEY_ID"]),
    "secret_key": ("fs.s3a.secret.key", ["AWS_SECRET_ACCESS_KEY"]),
    "session_token": ("fs.s3a.session.token", ["AWS_SESSION_TOKEN"]),
    "region": ("fs.s3a.endpoint.region", ["AWS_REGION", "AWS_DEFAULT_REGION"]),
    "endpoint_override": ("fs.s3a.endpoint", ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]),
}


def s3_settings(hadoop: Mapping[str, str]) -> dict[str, str]:
    """How to reach S3: as Hadoop is told to, or else as the environment says."""
    found = {
        name: hadoop.get(key) or next(filter(None, map(os.environ.get, variables)), "")
        for name, (key, variables) in S3_SETTINGS.items()
    }
    return {name: value for name, value in found.items() if value}


def without_password(url: str) -> str:
    """Messages, logs and MLflow would repeat one."""
    if re.match(r"\w+://[^/@]*:(?!\d+/)[^@]*@", url):
        raise InputError("A URL may not hold a password. Give the keys in the environment.")
    return url


@dataclass(frozen=True)
class Location:
    """A file or folder. It can be sent to executors, and Spark takes its `url`."""

    url: str
    store: fs.FileSystem
    path: str

    @classmethod
    def of(cls, url: "str | os.PathLike[str]", hadoop: Mapping[str, str] | None = None) -> "Location":
        """Parse a path or URL. `hadoop` holds the settings of a running Spark, if there is one."""
        url = os.fspath(url)
        scheme, _, rest = url.partition("://")
        if not rest or scheme == "file":
            path = Path(rest or url).expanduser().resolve()
            return cls(f"file://{path}", fs.LocalFileSystem(), str(path))
        without_password(url)
        if scheme in S3_SCHEMES:
            patience = {"connect_timeout": 5, "request_timeout": 10, "retry_strategy": fs.AwsStandardS3RetryStrategy(3)}
            return cls(url.rstrip("/"), fs.S3FileSystem(**s3_settings(hadoop or {}), **patience), rest.rstrip("/"))
        try:
            return cls(url.rstrip("/"), *fs.FileSystem.from_uri(url.rstrip("/")))
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"Cannot open {url}: {error}") from error

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.url}/{name}", self.store, f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.path if self.is_local else self.url

    @property
    def is_local(self) -> bool:
        return isinstance(self.store, fs.LocalFileSystem)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.url.rpartition("/")[0], self.store, self.path.rpartition("/")[0])

    def info(self) -> fs.FileInfo:
        with self._reaching():
            return self.store.get_file_info(self.path)

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def is_file(self) -> bool:
        return bool(self.info().type == fs.FileType.File)

    def children(self, suffix: str = "") -> list["Location"]:
        """What the folder holds, by name; nothing if there is no folder."""
        with self._reaching():
            found = self.store.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return [self / name for name in sorted(info.base_name for info in found) if name.endswith(suffix)]

    @contextmanager
    def reading(self) -> Iterator[pa.NativeFile]:
        with self._reaching(), self.store.open_input_file(self.path) as file:
            yield file

    @contextmanager
    def writing(self) -> Iterator[pa.NativeFile]:
        """Write a file that appears whole or not at all."""
        draft = self.draft()
        try:
            with self._reaching():
                if self.store.type_name in ("local", "hdfs"):  # Object stores have no folders to make.
                    self.store.create_dir(self.parent.path or "/")
                with self.store.open_output_stream(draft.path, compression=None) as file:
                    yield file
                self.store.move(draft.path, self.path)
        finally:
            draft.delete()

    def draft(self) -> "Location":
        """An unused name beside this one."""
        return self.parent / f"{self.name}.{uuid.uuid4().hex[:8]}.partial"

    def head(self, size: int) -> bytes:
        with self._streaming() as file:
            return bytes(file.read(size))

    def lines(self) -> Iterator[str]:
        with self._streaming() as file:
            yield from io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace", newline="")

    def read_bytes(self) -> bytes:
        with self.reading() as file:
            return bytes(file.read())

    def write_bytes(self, content: bytes) -> None:
        with self.writing() as file:
            file.write(content)

    def read_json(self) -> Any:
        try:
            return json.loads(self.read_bytes())
        except ValueError as error:
            raise InputError(f"{self} is damaged: {error}") from error

    def write_json(self, content: Any) -> None:
        self.write_bytes(json.dumps(content, indent=2).encode() + b"\n")

    def blocks(self) -> Iterator[bytes]:
        with self.reading() as file:
            yield from iter(lambda: file.read(16 << 20), b"")

    def parquet_batches(self, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        with self.reading() as file:
            yield from pq.ParquetFile(file).iter_batches(columns=columns)

    def read_parquet(self, columns: list[str] | None = None) -> pa.Table:
        """A folder that Spark wrote, as one table."""
        with self._reaching():
            return pq.read_table(
                [part.path for part in self.children(".parquet")],
                columns=columns,
                filesystem=self.store,
                partitioning=None,
            )

    def checksum(self) -> str:
        digest = hashlib.sha256()
        for block in self.blocks():
            digest.update(block)
        return digest.hexdigest()

    def copy_to(self, target: "Location") -> None:
        if not self.is_file() and (children := self.children()):
            for child in children:
                child.copy_to(target / child.name)
            return
        with target.writing() as file:
            for block in self.blocks():
                file.write(block)

    def delete(self) -> None:
        kind = self.info().type
        with self._reaching():
            if kind == fs.FileType.File:
                self.store.delete_file(self.path)
            elif kind == fs.FileType.Directory:
                self.store.delete_dir(self.path)

    @contextmanager
    def _streaming(self) -> Iterator[pa.NativeFile]:
        """Read through any compression that the name declares."""
        with self._reaching(), self.store.open_input_stream(self.path) as file:
            yield file

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """Say what the store's failure means."""
        try:
            yield
        except FileNotFoundError as error:
            raise InputError(f"{self} does not exist.") from error
        except OSError as error:
            if self.is_local:
                raise NextcartError(f"Cannot use {self}: {error}") from error
            refused = any(sign in str(error) for sign in ("ACCESS_DENIED", "ACCESS_KEY", "SIGNATURE", "403"))
            problem = "refused the keys. Check them, their rights" if refused else "failed. Check that it is up"
            store = urlsplit(self.url)._replace(path="").geturl()
            raise NextcartError(f"The store {store} {problem}, and the endpoint.\n{error}") from error
