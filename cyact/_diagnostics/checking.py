"""A derivative against finite differences of its function."""

from dataclasses import dataclass

import numpy as np

from cyact._diagnostics.shape import Floats, evaluate
from cyact._diagnostics.text import Printed, number, table
from cyact._ops.registry import Activation, ActivationLike, apply, derivative_of, get

# Out to about ±30, densest near 0. The odd ends keep points off kinks, which lie at round numbers.
_POINTS = np.sinh(np.linspace(-4.1013, 4.0979, 2000))


@dataclass(frozen=True, repr=False)
class DerivativeCheck(Printed):
    """A check that passed, and where it came nearest to failing."""

    name: str
    points: int
    worst_x: float
    error: float

    def __str__(self) -> str:
        rows = [
            ("activation", self.name),
            ("points checked", str(self.points)),
            ("worst x", number(self.worst_x)),
            ("error there", number(self.error)),
        ]
        return table(rows, ["The derivative agrees with finite differences."])


def check_derivative(activation: ActivationLike) -> DerivativeCheck:
    """Check a derivative against finite differences, at 2,000 points from about -30 to 30.

    Raises ValueError, naming the worst x, if they disagree. Kinks and jumps are allowed for, and
    points where the function is not finite are left out.

    >>> check_derivative(Activation("sine", np.sin, np.cos)).error < 1e-8
    True
    """
    activation = get(activation)
    estimates, allowed = _finite_differences(activation, _POINTS)
    derivative = derivative_of(activation)
    defined = np.isfinite(estimates).all(axis=0)
    if not defined.any():
        raise ValueError(f"{activation} is nowhere finite in [-30, 30]; check its forward function")
    x, estimates, allowed = _POINTS[defined], estimates[:, defined], allowed[defined]

    def errors(slopes: Floats) -> Floats:
        return np.nan_to_num(np.abs(estimates - slopes).min(axis=0), nan=np.inf, posinf=np.inf)

    slopes = evaluate(derivative, x)
    error = errors(slopes)
    wrong = error > allowed
    if not wrong.any():
        worst = np.argmax(error / allowed)
        return DerivativeCheck(str(activation), x.size, float(x[worst]), float(error[worst]))

    worst = np.argmax(np.where(wrong, error, 0))
    from_output = evaluate(derivative, evaluate(activation.forward, x))
    advice = (
        "It is written in terms of the output y = f(x); make it take x."
        if all(errors(from_output) <= allowed)
        else "Correct its formula there, or the forward function's."
    )
    raise ValueError(
        f"the derivative of {activation} is wrong at {wrong.sum()} of {x.size} points. The worst "
        f"is x = {x[worst]:.6g}, where it gives {slopes[worst]:.6g} but finite differences give "
        f"{np.median(estimates[:, worst]):.6g}. {advice}"
    )


def _finite_differences(activation: Activation, x: Floats) -> tuple[Floats, Floats]:
    """Return the left, central and right estimates of the slope, and the error to allow.

    Beside a kink, the estimate from the other side is still right.
    """
    with np.errstate(all="ignore"):
        # A function that works in float32, as JAX's do by default, needs a longer step.
        single = np.asarray(apply(activation.forward, x.copy())).dtype == np.float32
        eps = float(np.finfo(np.float32 if single else np.float64).eps)
        step = eps ** (1 / 3)
        f = {k: evaluate(activation.forward, x + k * step) for k in range(-2, 3)}
        differences = [3 * f[0] - 4 * f[-1] + f[-2], f[1] - f[-1], 4 * f[1] - 3 * f[0] - f[2]]
        estimates = np.array(differences) / (2 * step)
        size = np.median(np.abs(estimates), axis=0)
        typical = np.fmin(np.fmax.reduce(size), 1) or 1
        rounding = 8 * eps * np.abs(f[0]) / step
        bending = np.abs(np.diff(estimates, axis=0)).min(axis=0)  # How far the estimates disagree.
        return estimates, step * np.maximum(size, typical) + rounding + bending
