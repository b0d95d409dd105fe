"""Scoring together the requests that arrive together. Ten sessions take little longer than one, and none waits."""

import asyncio
from collections import defaultdict

from nextcart.model.events import Event
from nextcart.model.recommender import Recommendation, Recommender

Waiting = list[tuple[list[Event], "asyncio.Future[Recommendation]"]]


class Batcher:
    def __init__(self) -> None:
        self._waiting: dict[Recommender, Waiting] = defaultdict(list)

    async def answer(self, model: Recommender, events: list[Event]) -> Recommendation:
        loop = asyncio.get_running_loop()
        if model not in self._waiting:
            loop.call_soon(self._score, model)
        self._waiting[model].append((events, future := loop.create_future()))
        return await future

    def _score(self, model: Recommender) -> None:
        waiting = [(events, future) for events, future in self._waiting.pop(model) if not future.cancelled()]
        try:
            answers = model.answer([events for events, _ in waiting]) if waiting else []
        except Exception as error:
            for _, future in waiting:
                future.set_exception(error)
            return
        for (_, future), answer in zip(waiting, answers, strict=True):
            future.set_result(answer)
