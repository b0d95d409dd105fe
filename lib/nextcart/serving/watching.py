"""Keeping a server's model and rules current."""

import threading
import time
from typing import Any

from nextcart.errors import NextcartError
from nextcart.model.folder import StoredModel
from nextcart.model.policy import Policy
from nextcart.model.recommender import Recommender
from nextcart.model.versions import MANIFEST, folder_in_use
from nextcart.progress import console
from nextcart.settings.schema import Rules
from nextcart.storage import Location

LOOK_SECONDS = 1.0
RETRY_SECONDS = 30.0


class Watcher:
    """A new model is opened beside the old one, which answers until then. One that fails to open changes nothing."""

    def __init__(self, run: Location, rules: Rules) -> None:
        self._run, self._rules, self._files = run, rules, list[str]()
        self.problem: str | None = None
        self._seen, self._tried = self._signs(), time.monotonic()
        self.model = self._opened()

    def watch(self, finished: threading.Event) -> None:
        while not finished.wait(LOOK_SECONDS):
            self.look()

    def look(self) -> None:
        try:
            signs = self._signs()
            if signs != self._seen or (self.problem and time.monotonic() > self._tried + RETRY_SECONDS):
                self._seen, self._tried = signs, time.monotonic()
                self.model, self.problem = self._opened(), None
                console.print(f"Serving {self.model.version}, with its rules as they are now.")
        except Exception as error:  # Whatever it is, the server must go on answering, and looking.
            problem = str(error) if isinstance(error, NextcartError) else repr(error)
            if problem != self.problem:
                console.print(f"Still serving {self.model.version}. {problem}", style="yellow")
            self.problem = problem

    def _opened(self) -> Recommender:
        model = StoredModel.in_use(self._run)
        policy = Policy.of(model.recipe, self._rules)
        self._files = policy.files
        return Recommender(model, policy)

    def _signs(self) -> list[Any]:
        files = [file.info() for file in (folder_in_use(self._run) / MANIFEST, *map(Location.of, self._files))]
        return [(file.path, file.size, file.mtime_ns) for file in files]
