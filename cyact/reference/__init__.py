"""cyact's functions in plain NumPy: what the compiled ones are tested against.

Everything is computed in float64 and rounded once, so it is the truth for float32 and the half
types, tails included. It is written to be read, not timed: it takes plain arrays, has no `out=`
and does not check its arguments.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._spec import OPERATIONS
from . import activations
from .gates import *
from .losses import *
from .masks import *
from .norms import *
from .output_layer import *
from .softmax_family import *

__all__ = sorted({*OPERATIONS, *activations.FUNCTIONS})
globals().update(activations.FUNCTIONS)

if TYPE_CHECKING:
    from numpy.typing import NDArray

    def __getattr__(name: str) -> Callable[..., NDArray[Any]]: ...
