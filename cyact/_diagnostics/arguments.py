"""What the tools take: several activations, and arrays of any kind."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from cyact._ops.activations import linear
from cyact._ops.common import Array, ForeignArray, checked_array
from cyact._ops.registry import ActivationLike

OneOrMore: TypeAlias = "ActivationLike | Iterable[ActivationLike]"


def is_one(item: object) -> bool:
    """Whether this is meant as one activation, rather than as a collection of them."""
    return isinstance(item, str | bytes) or callable(item) or not isinstance(item, Iterable)


def listed(items: Iterable[Any]) -> list[ActivationLike]:
    """Return the activations among arguments that may each be one or several."""
    found = [each for item in items for each in ([item] if is_one(item) else item)]
    if not found:
        raise ValueError("the list of activations is empty; name at least one, such as 'relu'")
    return found


def real_array(x: Array, name: str) -> np.ma.MaskedArray[Any, Any]:
    """Convert by the rules of every cyact function, which refuse text and complex numbers."""
    try:
        x = linear(checked_array(x, name))
    except ForeignArray:
        x = linear(x)
    if hasattr(x, "iloc"):  # pandas' nullable columns would become objects.
        x = x.to_numpy(np.float64, na_value=np.nan)
    return np.ma.asarray(np.asanyarray(x))
