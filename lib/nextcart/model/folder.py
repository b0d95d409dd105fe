"""A model's folder: its tables, its rankers, and a manifest that is written last."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from nextcart.errors import InputError
from nextcart.index import tables
from nextcart.index.tables import StoredTable
from nextcart.model.versions import MANIFEST, folder_in_use
from nextcart.names import Action
from nextcart.ranking.formats import RANKER_FILES
from nextcart.settings.logs import Input
from nextcart.settings.schema import Candidates, Rules
from nextcart.storage import Location

FORMAT = 3
FORECASTS = ("intent", "demand")
"""The tables that no list depends on. A model may lack them."""


class Recipe(BaseModel):
    """How to score a session, apart from the index and the rankers."""

    input: Input
    candidates: Candidates
    features: list[str]
    selection: dict[str, list[str]]
    """For an action that uses only some of the features, those."""
    targets: dict[str, str]
    """For each list, the action that it is ranked as: its own, unless the log had too few of those."""
    weights: dict[str, dict[str, float]]
    """For each action that is ranked, each member's weight in the blend."""
    rules: Rules = Rules()

    def ranked_as(self) -> dict[Action, Action]:
        return {action: Action.named(self.targets[action.plural]) for action in Action}


class Origin(BaseModel):
    """How a model was made. Formats 1 and 2 do not say."""

    trained: str | None = None
    """The version whose rankers it has: its own, unless it was refreshed."""
    settings: dict[str, Any] = {}
    newest_event: int | None = None
    absent: dict[str, str] = {}
    """For each of the FORECASTS that it lacks, why."""


class Manifest(BaseModel):
    format: int
    version: str
    recipe: Recipe
    tables: list[str]
    rankers: dict[str, str] = Field(validation_alias=AliasChoices("rankers", "boosters"))
    """Each ranker's checksum. Format 1 has them under `boosters`."""
    checksums: dict[str, str] = {}
    """Of each table's own manifest, which holds those of its shards."""
    sizes: dict[str, int] = {}
    """Of each shard, so that one that is cut short is noticed without reading them all."""
    origin: Origin = Origin()


@dataclass(frozen=True)
class StoredModel:
    """A model with its tables still in the store. The driver sends this to the executors."""

    version: str
    recipe: Recipe
    index: dict[str, StoredTable]
    rankers: dict[str, str]
    origin: Origin = field(default_factory=Origin)

    @classmethod
    def in_use(cls, run: Location) -> "StoredModel":
        return cls.at(folder_in_use(run))

    @classmethod
    def at(cls, folder: Location) -> "StoredModel":
        manifest = _checked(folder, (folder / MANIFEST).read_json())
        rankers = {name: _read(folder / "rankers" / RANKER_FILES[name], sha) for name, sha in manifest.rankers.items()}
        for path, checksum in manifest.checksums.items():
            _read(folder / path, checksum)
        for path, size in manifest.sizes.items():
            if (found := (folder / path).info().size or 0) != size:
                raise InputError(f"{folder / path} is damaged: it has {found:,} bytes, and was written with {size:,}.")
        index = {name: StoredTable.at(folder / "index" / name) for name in manifest.tables}
        return cls(manifest.version, manifest.recipe, index, rankers, manifest.origin)

    @property
    def newest_event(self) -> int:
        return int(self.origin.newest_event or self.index["items"].facts["end"])

    def forecast(self, name: str) -> StoredTable:
        """One of the FORECASTS, or why there is none."""
        if name not in self.index:
            why = self.origin.absent.get(name, "It was trained by an earlier nextcart: train it again.")
            raise InputError(f"The model {self.version} has no {name} model. {why}")
        return self.index[name]

    def shard_copies(self, folder: Location) -> list[tuple[Location, Location]]:
        """The files to copy, from and to, before `describe_in(folder)`."""
        return [(shard, folder / path) for path, shard in self._shards().items()]

    def describe_in(self, folder: Location) -> None:
        for name, table in self.index.items():
            table.save_manifest(folder / "index" / name)
        for name, model in self.rankers.items():
            (folder / "rankers" / RANKER_FILES[name]).write_bytes(model.encode())
        paths = [f"index/{name}/{tables.MANIFEST}" for name in self.index]
        manifest = Manifest(
            format=FORMAT,
            version=self.version,
            recipe=self.recipe,
            tables=list(self.index),
            rankers={name: hashlib.sha256(model.encode()).hexdigest() for name, model in self.rankers.items()},
            checksums={path: (folder / path).checksum() for path in paths},
            sizes={path: shard.info().size for path, shard in self._shards().items()},
            origin=self.origin,
        )
        (folder / MANIFEST).write_json(manifest.model_dump(mode="json"))

    def _shards(self) -> dict[str, Location]:
        named = self.index.items()
        return {f"index/{name}/{shard}": table.location / shard for name, table in named for shard in table.shards}


def _read(file: Location, checksum: str) -> str:
    content = file.read_bytes()
    if hashlib.sha256(content).hexdigest() != checksum:
        raise InputError(f"{file} is damaged: its checksum is not the one it was written with.")
    return content.decode()


def _checked(folder: Location, content: Any) -> Manifest:
    if isinstance(content, dict) and content.get("format", FORMAT) not in range(1, FORMAT + 1):
        raise InputError(
            f"{folder} has model format {content['format']}, and this nextcart reads up to {FORMAT}. Upgrade nextcart."
        )
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{folder / MANIFEST} is damaged: {error.errors()[0]['msg']}.") from error
