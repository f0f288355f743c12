"""Activations, norms, dropout, softmax and losses, with their gradients, for NumPy arrays."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

try:
    from cyact._runtime import settings, threadpool_controller
except ImportError as error:
    if not (error.name or "").startswith("cyact._runtime"):
        raise
    raise ImportError(
        f"The cyact in {__path__[0]} is not built. Run `pip install -e .` in the checkout, or "
        "start Python in another folder to use an installed cyact."
    ) from None

from cyact._ops import activations, bias, boosting, common, gates, losses, norms, output_layer
from cyact._ops import dropout as dropping
from cyact._ops import softmax as softmax_family
from cyact._ops.activations import *
from cyact._ops.bias import *
from cyact._ops.boosting import *
from cyact._ops.dropout import *
from cyact._ops.gates import *
from cyact._ops.losses import *
from cyact._ops.norms import *
from cyact._ops.output_layer import *
from cyact._ops.softmax import *
from cyact._runtime.settings import *

if TYPE_CHECKING:
    from cyact import reference
    from cyact._diagnostics import (
        check_derivative,
        compare,
        diagnose,
        gradient_flow,
        plot,
        recommend,
    )
    from cyact._ops.registry import Activation, get, names

__version__ = settings.VERSION


def _call_with_foreign_arrays(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    import cyact._interop

    return cyact._interop.call(function, arguments)


common.call_with_foreign_arrays = _call_with_foreign_arrays
threadpool_controller.register()

__all__ = ["Activation", "get", "names", "reference"]
__all__ += ["check_derivative", "compare", "diagnose", "gradient_flow", "plot", "recommend"]
__all__ += activations.__all__
__all__ += bias.__all__
__all__ += boosting.__all__
__all__ += dropping.__all__
__all__ += gates.__all__
__all__ += losses.__all__
__all__ += norms.__all__
__all__ += output_layer.__all__
__all__ += settings.__all__
__all__ += softmax_family.__all__
del (
    activations,
    bias,
    boosting,
    common,
    dropping,
    gates,
    losses,
    norms,
    output_layer,
    settings,
    softmax_family,
    threadpool_controller,
)

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> Any:
        # What the arithmetic does not need is imported on first use.
        if name == "reference":
            return import_module("cyact.reference")
        if name not in __all__:
            raise AttributeError(f"module 'cyact' has no attribute {name!r}")
        module = "_ops.registry" if name in ("Activation", "get", "names") else "_diagnostics"
        return getattr(import_module(f"cyact.{module}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
