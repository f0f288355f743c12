"""An activation's shape, measured by calling it, so that any function and parameters will do."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cyact._diagnostics.text import Printed, number, table
from cyact._ops.registry import Activation, Function, apply, derivative_of
from cyact._spec import ROWS

Floats = NDArray[np.float64]

# A slope has all but vanished below this share of the steepest: the sigmoid's at |x| = 5.
VANISHED = float(np.cosh(2.5) ** -2)

# Steps of about 1% wherever a function is likely to bend, then a few far out for its limits.
_POSITIVE = np.concatenate([np.geomspace(1e-6, 1e6, 2401), np.geomspace(1e7, 1e100, 94)])
_GRID = np.concatenate([-_POSITIVE[::-1], [0.0], _POSITIVE])
_FAR = np.abs(_GRID) > 1e50

HEADER = ("activation", "range", "slope 0-", "slope 0+", "saturates", "can die", "suits")


@dataclass(frozen=True, repr=False)
class Profile(Printed):
    """What an activation looks like."""

    name: str
    range: tuple[float, float]  # The tightest bounds, whether or not they are reached.
    slope_left: float  # Just left of 0.
    slope_right: float
    steepest: float  # The largest |slope|.
    saturates: bool  # It squashes: bounded on both sides, with a slope that vanishes there.
    can_die: bool  # Its slope is exactly 0 on a stretch.
    suits: str
    leaks: tuple[bool, bool]  # Some slope remains however far out x is, to the left and the right.

    def cells(self) -> tuple[str, ...]:
        """Return its row under `HEADER`."""
        return (
            self.name,
            " to ".join(map(number, self.range)),
            number(self.slope_left),
            number(self.slope_right),
            "yes" if self.saturates else "no",
            "yes" if self.can_die else "no",
            self.suits,
        )

    def __str__(self) -> str:
        return table([HEADER, self.cells()])


def profile(activation: Activation) -> Profile:
    """Measure an activation."""
    bounds = (_bound(activation, -1), _bound(activation, 1))
    derivative = derivative_of(activation)
    slopes = np.abs(evaluate(derivative, _GRID))
    steepest = float(np.fmax.reduce(slopes))
    return Profile(
        name=str(activation),
        range=bounds,
        slope_left=_slope_beside_zero(derivative, -1),
        slope_right=_slope_beside_zero(derivative, 1),
        steepest=steepest,
        saturates=bool(np.isfinite(bounds).all() and not any(slopes[_FAR] > VANISHED * steepest)),
        can_die=_has_flat_stretch(slopes),
        suits=ROWS[activation.name].suits if activation.builtin else "",
        leaks=(bool(slopes[0] > 1e-50), bool(slopes[-1] > 1e-50)),
    )


def evaluate(function: Function, x: NDArray[np.floating]) -> Floats:
    """Call a function that may be a user's: it may overflow, work in place or be constant."""
    with np.errstate(all="ignore"):
        y = np.asarray(apply(function, x.copy()), np.float64)
    if y.shape not in (x.shape, ()):
        raise ValueError(
            f"an activation must work element by element, but for x of shape {x.shape} "
            f"it returned shape {y.shape}"
        )
    return np.broadcast_to(y, x.shape)


def _bound(activation: Activation, sign: int) -> float:
    """Return the upper bound for sign 1, and the lower for -1."""
    x = _GRID
    y = sign * evaluate(activation.forward, x)
    if np.isnan(y[~_FAR]).all():
        raise ValueError(f"{activation} returned NaN for every x; check its forward function")
    near = np.nanmax(y[~_FAR])
    if np.isinf(near) or np.nanmax(y) > near + 1e-2 * abs(near) + 1e-20:  # Still growing far out.
        return sign * np.inf
    best = np.nanmax(y)
    for _ in range(6):  # The extreme may lie between two points, as swish's minimum does.
        peak = int(np.nanargmax(y))
        around = x[max(peak - 1, 0) : peak + 2]
        x = np.union1d(around, np.linspace(around[0], around[-1], 100))
        y = sign * evaluate(activation.forward, x)
        best = max(best, np.nanmax(y))
    return float(sign * best) + 0.0 if abs(best) > 1e-50 else 0.0


def _slope_beside_zero(derivative: Function, side: int) -> float:
    """Return the limit. A slope that still changes this near to 0 is on its way to 0 or to ±inf."""
    near, nearer = evaluate(derivative, side * np.array([1e-150, 1e-300])).tolist()
    if abs(nearer) < abs(near) / 2:
        return 0.0
    return nearer * np.inf if abs(nearer) > 2 * abs(near) else nearer


def _has_flat_stretch(slopes: Floats) -> bool:
    # Far enough out even the sigmoid's slope rounds to 0, but it fades through tiny values first.
    flat = (slopes[1:] == 0) & (slopes[:-1] == 0)
    sizeable = slopes > 1e-13
    return bool(flat.all() or any(flat[1:] & sizeable[:-2]) or any(flat[:-1] & sizeable[2:]))
