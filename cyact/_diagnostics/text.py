"""How the tools' results print."""

from collections.abc import Iterable, Sequence
from textwrap import fill

WIDTH = 88


class Printed:
    """A record that shows its table at the prompt too."""

    def __repr__(self) -> str:
        return str(self)


def table(rows: Sequence[Sequence[str]], notes: Iterable[str] = ()) -> str:
    """Return rows in aligned columns, with a paragraph below them for each note."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join(lines + [fill(note, WIDTH) for note in notes])


def number(value: float) -> str:
    """Return three significant digits, and no sign on a zero."""
    return f"{value + 0.0:.3g}"
