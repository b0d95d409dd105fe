"""A run's published models. `current.json` names the one in use, and is written last, so a model appears whole."""

import hashlib
from dataclasses import dataclass
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from nextcart.errors import InputError
from nextcart.index.tables import StoredTable
from nextcart.names import Action
from nextcart.ranking.formats import RANKER_FILES
from nextcart.settings.schema import Candidates, Input
from nextcart.storage import Location

FORMAT = 2
MANIFEST = "model.json"
CURRENT = "current.json"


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

    def ranked_as(self) -> dict[Action, Action]:
        return {action: Action.named(self.targets[action.plural]) for action in Action}


class Manifest(BaseModel):
    format: int
    version: str
    recipe: Recipe
    tables: list[str]
    rankers: dict[str, str] = Field(validation_alias=AliasChoices("rankers", "boosters"))
    """Each ranker's checksum. Format 1 has them under `boosters`."""


@dataclass(frozen=True)
class StoredModel:
    """A model with its tables still in the store. The driver sends this to the executors."""

    version: str
    recipe: Recipe
    index: dict[str, StoredTable]
    rankers: dict[str, str]

    @classmethod
    def in_use(cls, run: Location) -> "StoredModel":
        if (run / MANIFEST).exists():
            return cls.at(run)
        if not (version := version_in_use(run)):
            raise InputError(f"There is no model in {run}. Train one with: nextcart train LOG --out {run}")
        return cls.at(model_folder(run, version))

    @classmethod
    def at(cls, folder: Location) -> "StoredModel":
        manifest = _checked(folder, (folder / MANIFEST).read_json())
        rankers = {}
        for name, checksum in manifest.rankers.items():
            file = folder / "rankers" / RANKER_FILES[name]
            content = file.read_bytes()
            if hashlib.sha256(content).hexdigest() != checksum:
                raise InputError(f"{file} is damaged: its checksum is not the one it was written with.")
            rankers[name] = content.decode()
        index = {name: StoredTable.at(folder / "index" / name) for name in manifest.tables}
        return cls(manifest.version, manifest.recipe, index, rankers)

    def shard_copies(self, folder: Location) -> list[tuple[Location, Location]]:
        """The files to copy, from and to, before `describe_in(folder)`."""
        tables = self.index.items()
        return [
            (table.location / shard, folder / "index" / name / shard)
            for name, table in tables
            for shard in table.shards
        ]

    def describe_in(self, folder: Location) -> None:
        for name, table in self.index.items():
            table.save_manifest(folder / "index" / name)
        for name, model in self.rankers.items():
            (folder / "rankers" / RANKER_FILES[name]).write_bytes(model.encode())
        checksums = {name: hashlib.sha256(model.encode()).hexdigest() for name, model in self.rankers.items()}
        manifest = Manifest(
            format=FORMAT, version=self.version, recipe=self.recipe, tables=list(self.index), rankers=checksums
        )
        (folder / MANIFEST).write_json(manifest.model_dump(mode="json"))


def model_folder(run: Location, version: str) -> Location:
    return run / "models" / version


def version_in_use(run: Location) -> str | None:
    return str((run / CURRENT).read_json()["model"]) if (run / CURRENT).exists() else None


def put_in_use(run: Location, version: str, keep: int) -> None:
    """Switch readers to a model, and remove all but the newest `keep`."""
    (run / CURRENT).write_json({"model": version})
    folders = [folder for folder in (run / "models").children() if (folder / MANIFEST).exists()]
    for old in folders[:-keep]:
        if old.name != version:
            old.delete()


def _checked(folder: Location, content: Any) -> Manifest:
    if isinstance(content, dict) and content.get("format", FORMAT) not in range(1, FORMAT + 1):
        raise InputError(
            f"{folder} has model format {content['format']}, and this nextcart reads up to {FORMAT}. Upgrade nextcart."
        )
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{folder / MANIFEST} is damaged: {error.errors()[0]['msg']}.") from error
