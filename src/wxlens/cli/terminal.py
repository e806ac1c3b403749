"""Writing lines and tables to the terminal."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

_MOST_FILES = 5

# Names come from users and their files, so nothing is read as markup.
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)


def _plain(text: object, to: Console) -> str:
    """Without the control characters with which a file's attribute could take over the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", str(text)).encode(to.encoding, "replace").decode(to.encoding)


def say(text: str, style: str | None = None, to: Console = console) -> None:
    to.print(_plain(text, to), style=style, soft_wrap=True)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], numbers_from: int | None = None) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for number, header in enumerate(headers):
        is_number = numbers_from is not None and number >= numbers_from
        table.add_column(header, justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        table.add_row(*(_plain(cell, console) for cell in row))
    # A pipe or a log has no width to fit.
    (console if console.is_terminal else Console(markup=False, highlight=False, emoji=False, width=200)).print(table)
    console.print()


def show_error(message: str) -> None:
    say(f"Error: {message}", "red", errors)


def show_files(paths: Sequence[Path]) -> None:
    """A report first, since it is opened next."""
    first, *others = sorted(paths, key=lambda path: (path.stem != "report", path.name == "run.json", len(path.parts)))
    beside = [path.name for path in others if path.parent == first.parent][:_MOST_FILES]
    rest = f" and {len(others) - len(beside)} more" * (len(beside) < len(others))
    say(f"Wrote {', '.join([str(first), *beside])}{rest}")
