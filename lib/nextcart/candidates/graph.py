"""The item graph: it describes a candidate's place in it, and whether it is in the session's community."""

from nextcart.candidates.source import Advice, Chosen, Features, Index, Query
from nextcart.settings.schema import Candidates


class GraphPlace:
    def __init__(self, name: str, index: Index, settings: Candidates) -> None:
        self._columns = index[name].numbers()
        self._community = self._columns.pop("community")

    def advise(self, query: Query) -> Advice:
        def describe(chosen: Chosen) -> Features:
            features = {name: column.take(chosen.items) for name, column in self._columns.items()}
            return features | {"graph_same_community": query.share_in_group(self._community, chosen)}

        return Advice({}, describe)
