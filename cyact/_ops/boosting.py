"""The losses as objectives for XGBoost and LightGBM."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyact._calls.samples import checked_options
from cyact._ops.activations import sigmoid_derivative
from cyact._ops.common import PUBLIC, public
from cyact._ops.losses import LossName
from cyact._spec import LOSSES, Operand

__all__ = ["objective"]

LEAST_CURVATURE = 1e-16  # XGBoost's own floor. Both libraries hold curvatures in float32.


class Objective:
    """What `objective` returns."""

    def __init__(self, loss: LossName, options: dict[str, Any]) -> None:
        checked_options(loss, options, ("axis", "sample_weight"))
        self._loss: LossName = loss
        self._spec = next(each for each in LOSSES if each.name == loss)
        self._options, self._derivatives = options, PUBLIC[f"{loss}_gradient_and_hessian"]
        # A call on no samples finds a bad number now, and not once the data has been loaded.
        arrays = {each.name for each in self._spec.options if isinstance(each, Operand)}
        numbers = {key: value for key, value in options.items() if key not in arrays}
        self._derivatives(np.empty((0, 2)), np.empty((0, 2)), **numbers)

    def __call__(
        self, first: Any, second: Any, sample_weight: Any = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The gradient and the curvature, for (scores, data) or for (target, scores, weights).

        The estimators go by this signature. LightGBM's passes the weights if there are three
        parameters, and XGBoost's if one has this name.
        """
        if hasattr(second, "get_label"):
            scores, target, sample_weight = first, second.get_label(), second.get_weight()
        else:
            target, scores = first, second
        scores, target = np.asarray(scores), np.asarray(target)
        if scores.ndim == 2 and target.shape == (scores.size,):  # XGBoost flattens several targets.
            target = target.reshape(scores.shape)
        if self._spec.has_classes and (scores.ndim != 2 or scores.shape[1] < 2):
            raise ValueError(
                f"{self._spec.name} needs a score for each class, but the scores have shape "
                f"{scores.shape}. Set num_class, or for two classes use logistic_loss"
            )
        weights = _checked_weights(sample_weight)
        gradient, curvature = self._derivatives(
            scores, target, sample_weight=weights, **self._options
        )
        if self._spec.curvature == "constant":
            curvature.T[...] = 1 if weights is None else weights.T
        elif self._spec.curvature == "floored":
            # No step is then longer than the logistic loss's on a score that is as far wrong.
            np.maximum(curvature, np.abs(gradient) * sigmoid_derivative(scores), out=curvature)
        if self._spec.has_classes:  # Friedman's factor: the scores have one more degree of freedom.
            curvature *= scores.shape[1] / (scores.shape[1] - 1)
        return gradient, np.maximum(curvature, LEAST_CURVATURE, out=curvature)

    def __reduce__(self) -> tuple[Any, ...]:
        # A saved model then names only the public function.
        return partial(objective, self._loss, **self._options), ()

    def __repr__(self) -> str:
        options = "".join(f", {key}={value!r}" for key, value in self._options.items())
        return f"cyact.objective({self._spec.name!r}{options})"


def _checked_weights(given: Any) -> NDArray[Any] | None:
    if given is None or not np.size(given):  # XGBoost has an empty array for no weights.
        return None
    weights = np.asarray(given)
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative here, but holds {weights.min()}")
    return weights


@public
def objective(loss: LossName, **options: Any) -> Objective:
    """Return the loss of this name, with these options, as an objective for XGBoost or LightGBM.

    It works in their `train` and in their scikit-learn estimators, uses the data's weights, and
    can be pickled. Its curvature is always positive. The model's predictions are raw scores.

    >>> objective("focal_loss", gamma=1.5)
    cyact.objective('focal_loss', gamma=1.5)
    """
    return Objective(loss, options)
