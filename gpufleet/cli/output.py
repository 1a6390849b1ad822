"""How the commands print."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, TextIO

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def print_lines(lines: Iterable[str], file: TextIO | None = None) -> None:
    """Prints lines without control characters, so that a user's text cannot steer the terminal."""
    print(_CONTROL.sub("\ufffd", "\n".join(lines)), file=file, flush=True)


def say(line: str) -> None:
    """Prints one line."""
    print_lines([line])


def print_json(value: object) -> None:
    """Prints a value as indented JSON."""
    print(json.dumps(value, indent=2))


def columns(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Lays rows out as a table. No line is wrapped, so the output suits grep."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
