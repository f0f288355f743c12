"""Activations side by side."""

from cyact._diagnostics.arguments import OneOrMore, listed
from cyact._diagnostics.shape import HEADER, Profile, profile
from cyact._diagnostics.text import Printed, table
from cyact._ops.registry import get
from cyact._spec import ROWS


class Comparison(Printed, tuple[Profile, ...]):
    """One `Profile` for each activation, in the order asked for."""

    def __str__(self) -> str:
        return table([HEADER, *(row.cells() for row in self)])


def compare(*names: OneOrMore) -> Comparison:
    """Tabulate activations, given one by one or in a list, or with no names every built-in one.

    Each row has `name`, `range`, `slope_left` and `slope_right` (of 0), `steepest`, `saturates`,
    `can_die` and `suits`. All but the last are measured from the function itself.

    >>> [row.can_die for row in compare("relu", "swish")]
    [True, False]
    """
    return Comparison(profile(get(name)) for name in listed(names or ROWS))
