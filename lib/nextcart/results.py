"""Results, on stdout."""

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from nextcart.names import LIST_LENGTH, Action

EXAMPLES_SHOWN = 10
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


def print_check(found: Mapping[str, Any]) -> None:
    columns = ", ".join(f"{field} is {name}" for field, name in found["columns"].items())
    actions = ", ".join(f"{count:,} {action}" for action, count in found["actions"].items())
    lines = [
        f"Columns   {columns}",
        f"Events    {found['events']:,}: {actions}",
        f"Sessions  {found['sessions']:,}{', cut from users at input.session_gap' * found['sessions_cut_from_users']}",
        f"Items     {found['items']:,}",
        f"Period    {' to '.join(found['period'])}",
        f"Rows      {found['rows_read']:,} read: {found['rows_used']:,} used, {found['rows_set_aside']:,} set aside",
        "",
    ]
    for finding in found["findings"]:
        examples = [example for example in finding["examples"] if example not in finding["message"]]
        lines += [finding["message"], *(f"    {example}" for example in examples[:EXAMPLES_SHOWN])]
    for line in lines + ["Nothing looks wrong."] * (not found["findings"]):
        stdout.print(line, soft_wrap=True)
