"""The model as MLflow's `pyfunc` flavour loads it."""

from typing import Any

import pandas as pd

from nextcart.candidates.shortlist import SESSIONS_AT_ONCE
from nextcart.errors import InputError
from nextcart.model.recommender import Recommender
from nextcart.names import SESSION


class SessionModel:
    def __init__(self, model: Recommender) -> None:
        self._model = model

    def predict(self, events: Any, params: Any = None) -> pd.DataFrame:
        """From a row for each event to a row for each session. With no `session` column, the events are one session."""
        events = pd.DataFrame(events)
        if missing := {"aid", "ts"} - set(events.columns):
            raise InputError(f"The events need the columns session, aid, ts and type, and lack {', '.join(missing)}.")
        by_session: dict[Any, list[Any]] = {}
        for event in events.to_dict("records"):
            by_session.setdefault(event.get(SESSION, 0), []).append(event)
        sessions = [self._model.events.read(own) for own in by_session.values()]
        batches = (sessions[first : first + SESSIONS_AT_ONCE] for first in range(0, len(sessions), SESSIONS_AT_ONCE))
        answers = pd.DataFrame([vars(answer) for batch in batches for answer in self._model.answer(batch)])
        return answers.set_axis(pd.Index(by_session, name=SESSION)).reset_index()


def _load_pyfunc(path: str) -> SessionModel:
    return SessionModel(Recommender.load(path))
