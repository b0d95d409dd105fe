"""Results, on stdout."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Column, Table

from nextcart.names import LIST_LENGTH, Action

stdout = Console(markup=False, highlight=False, emoji=False)


def print_recall(rows: Mapping[str, Mapping[str, float]]) -> None:
    """A table with a row for each way of listing."""
    keys = [*(action.plural for action in Action), "total", "clicks_mrr"]
    keys = [key for key in keys if any(key in scores for scores in rows.values())]
    if not keys:
        stdout.print("The hold-out has no session to score.")
        return
    table = Table(
        f"recall@{LIST_LENGTH}",
        *(Column(key.replace("_mrr", " MRR"), justify="right") for key in keys),
        box=box.SIMPLE_HEAD,
    )
    for name, scores in rows.items():
        table.add_row(name.replace("_", " "), *(f"{scores[key]:.4f}" if key in scores else "" for key in keys))
    stdout.print(table)
