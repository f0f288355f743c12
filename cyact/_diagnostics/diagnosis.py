"""The health of one layer, from a batch of its pre-activations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cyact._diagnostics.arguments import real_array
from cyact._diagnostics.shape import VANISHED, Floats, Profile, evaluate, profile
from cyact._diagnostics.text import Printed, number, table
from cyact._ops.common import Array
from cyact._ops.registry import Activation, ActivationLike, get

# The shares from which a layer is called unhealthy. Most ReLU layers have a few idle units.
MANY_DEAD = 0.1
MANY_SATURATED = 0.25

# Activations bend within a few units of 0, with slopes near 1. This much is out of scale.
_LARGE = 100
_FEW_SAMPLES = 16


@dataclass(frozen=True, repr=False)
class Diagnosis(Printed):
    """The state of a layer. `findings` says what is wrong and what to try, if anything is."""

    name: str
    samples: int
    units: int
    dead_units: tuple[int, ...]  # Their indices.
    saturated_share: float  # Of the values, not of the units.
    mean_slope: float  # The mean of |f'(x)|.
    nonfinite_share: float
    mean_size: float  # The mean of |x|.

    @property
    def dead_share(self) -> float:
        """The share of the units that are off for the whole batch."""
        return len(self.dead_units) / self.units

    @property
    def findings(self) -> tuple[str, ...]:
        """A sentence or two for each fault."""
        return tuple(self._faults())

    def _faults(self) -> Iterator[str]:
        if self.nonfinite_share:
            yield (
                "Some values are NaN or infinite, and are left out of these figures. Look for NaN "
                "in the data, or lower the learning rate."
            )
        if self.saturated_share >= MANY_SATURATED:
            yield (
                "The layer is saturated, so little gradient gets through. Standardise the inputs, "
                "use smaller weights, or take an activation that does not squash, such as relu."
            )
        elif self.dead_share >= MANY_DEAD:
            yield (
                "Many units are dead: they get next to no gradient, so they cannot recover. Lower "
                "the learning rate, look for large negative biases, or take leaky_relu."
            )
        elif self.mean_slope < VANISHED:
            yield (
                "The slope is nearly 0 for most values, so little gradient gets through. "
                "Standardise the inputs, and look for large biases."
            )
        if self.mean_size >= _LARGE:
            yield (
                f"The values are very large, {number(self.mean_size)} on average, so a step that "
                "suits other layers is far too long here. Standardise the inputs, use smaller "
                "weights, or normalise the layer."
            )
        elif self.mean_slope >= _LARGE:
            yield (
                f"The slope is very steep, {number(self.mean_slope)} on average, so the gradient "
                "explodes here. Use smaller weights and biases, or normalise the layer."
            )
        if self.dead_units and self.samples < _FEW_SAMPLES:
            yield "In a batch this small, a healthy unit can look dead. Try more samples."

    def __str__(self) -> str:
        rows = [
            ("activation", self.name),
            ("samples", str(self.samples)),
            ("dead units", f"{len(self.dead_units)} of {self.units} ({self.dead_share:.0%})"),
            ("saturated values", f"{self.saturated_share:.1%}"),
            ("mean |x|", number(self.mean_size)),
            ("mean |slope|", number(self.mean_slope)),
        ]
        return table(rows, self.findings or ["The layer looks healthy."])


def diagnose(activation: ActivationLike, x: Array, axis: int | str | None = None) -> Diagnosis:
    """Find dead and saturated units in a batch `x` of a layer's values before the activation.

    The units lie along `axis`, and every other axis counts as samples. It is the last by default,
    but images, with four axes or more, need it given. Masked entries are left out.

    A unit is dead if, for the whole batch, its slope is 0 or has all but vanished on its way to 0,
    as gelu's has below −2.7. A leak, however small, keeps it alive. A value is saturated where a
    squashing function's slope has all but vanished, as the sigmoid's has beyond |x| = 5.

    >>> diagnose("relu", [[1.0, -2.0], [-3.0, -4.0]]).dead_units
    (1,)
    """
    activation = get(activation)
    if isinstance(axis, str):
        if not hasattr(x, "get_axis_num"):
            raise TypeError(f"axis must be an int unless x is an xarray.DataArray, not {axis!r}")
        axis = int(x.get_axis_num(axis))
    values = real_array(x, "x")
    if values.ndim == 0 or values.count() == 0:
        raise ValueError(
            f"x must be a batch such as (samples, units) with some values in it; "
            f"it has shape {values.shape}{' and is all masked' if values.size > 1 else ''}"
        )
    if axis is None and values.ndim > 3:
        raise ValueError(
            f"x has shape {values.shape}, so say which axis holds the units: axis=1 for images "
            "with their channels first, or axis=-1 for channels last"
        )
    values = np.moveaxis(values, -1 if axis is None else axis, -1)
    return examine(activation, profile(activation), values.reshape(-1, values.shape[-1]))


def examine(activation: Activation, shape: Profile, batch: np.ndarray[Any, Any]) -> Diagnosis:
    """Diagnose a batch of shape (samples, units), which may be masked."""
    x, present = np.ma.getdata(batch), ~np.ma.getmaskarray(batch)
    counted = present & np.isfinite(x)
    slopes = np.abs(evaluate(activation.derivative, x))
    # A slope that grows without bound must not make every ordinary one look small.
    faded = (slopes < VANISHED * min(shape.steepest, 1)) & ~np.where(x < 0, *shape.leaks)
    dead = np.all(faded | (slopes == 0), axis=0, where=counted) & counted.any(axis=0)
    saturated = counted & shape.saturates & (slopes < VANISHED * shape.steepest)
    if shape.slope_left == 0 != shape.slope_right:
        saturated &= x > 0  # Below 0 a rectifier such as relu6 is off by design, not saturated.
    count = int(counted.sum())

    def mean(sizes: Floats) -> float:
        with np.errstate(over="ignore"):
            return float(sizes.mean(where=counted)) if count else np.nan

    return Diagnosis(
        name=shape.name,
        samples=x.shape[0],
        units=x.shape[1],
        dead_units=tuple(np.flatnonzero(dead).tolist()),
        saturated_share=int(saturated.sum()) / max(count, 1),
        mean_slope=mean(slopes),
        nonfinite_share=1 - count / int(present.sum()),
        mean_size=mean(np.abs(x, dtype=np.float64)),
    )
