"""Activations as objects, looked up by name."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, overload

import numpy as np

from cyact._ops.common import PUBLIC, public
from cyact._spec import ALIASES, OPERATIONS, ROWS, forms

if TYPE_CHECKING:
    from cyact._ops.array_types import Data, Floats, Foreign, Kept, Number, OfOne, Plain, Scalar

Function = Callable[..., Any]
# A name, an Activation, or one of cyact's own functions.
ActivationLike: TypeAlias = "str | Activation | Function"

# What other libraries call a built-in, where more than case and separators differ.
_OTHER_NAMES = {
    **ALIASES,
    "identity": "linear",
    "logistic": "sigmoid",
    "expit": "sigmoid",
    "log_expit": "log_sigmoid",
    "hard_silu": "hard_swish",
    "relu2": "squared_relu",
    "exp": "exponential",
    "thresholded_relu": "threshold",
    "gelu_python": "gelu",
    "gelu_exact": "gelu",
    "gelu_erf": "gelu",
    "tanh_gelu": "gelu_tanh",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_accurate": "gelu_tanh",
    "gelu_python_tanh": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
}

# Often named as activations, but they need an axis or a second array.
_NOT_ELEMENTWISE = {
    **{each.stem: each.stem for each in OPERATIONS.values() if each.stem not in ROWS},
    **dict.fromkeys(("swiglu", "geglu", "reglu"), "gated"),
}


@public
@dataclass(frozen=True)
class Activation:
    """An element-wise function with its derivative. It works wherever a name is taken.

    `get` returns the built-in ones. For your own, give two functions from an array x to an array
    of its shape. The activation pickles if they do. Leave out `derivative` if you need only values.

    >>> cube = Activation("cube", lambda x: x**3, lambda x: 3 * x**2)
    >>> cube.backward([1.0, 2.0], 10.0)
    array([ 30., 120.])
    """

    name: str
    forward: "OfOne"
    derivative: "OfOne" = None  # type: ignore[assignment]  # Or every call would need a check.
    builtin: ClassVar[bool] = False

    if TYPE_CHECKING:  # A user's functions need not be annotated for every kind of array.

        def __init__(
            self, name: str, forward: Function, derivative: Function | None = None
        ) -> None: ...

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"name must be a string, not {type(self.name).__name__}")
        optional = {} if self.derivative is None else {"derivative": self.derivative}
        for role, function in {"forward": self.forward, **optional}.items():
            if not callable(function):
                raise TypeError(f"{role} must be a function of x, not {type(function).__name__}")

    @property
    def parameters(self) -> dict[str, float]:
        """The parameters that were given to `get`, by name."""
        return {}

    @overload
    def __call__(self, x: "Kept", *, out: None = None) -> "Kept": ...
    @overload
    def __call__(self, x: "Foreign", *, out: "Data | None" = None) -> Any: ...
    @overload
    def __call__(self, x: "Number", *, out: None = None) -> "Scalar": ...
    @overload
    def __call__(self, x: "Data", *, out: "Data | None" = None) -> "Floats": ...
    def __call__(self, x: Any, *, out: Any = None) -> Any:
        """Return f(x)."""
        y = apply(self.forward, _as_array(x))
        return y if out is None else np.multiply(y, 1, out=out)

    @overload
    def backward(self, x: "Kept", grad: "Kept | Plain", *, out: None = None) -> "Kept": ...
    @overload
    def backward(self, x: "Foreign", grad: "Data", *, out: "Data | None" = None) -> Any: ...
    @overload
    def backward(self, x: "Data", grad: "Foreign", *, out: "Data | None" = None) -> Any: ...
    @overload
    def backward(self, x: "Number", grad: "Number", *, out: None = None) -> "Scalar": ...
    @overload
    def backward(self, x: "Data", grad: "Data", *, out: "Data | None" = None) -> "Floats": ...
    def backward(self, x: Any, grad: Any, *, out: Any = None) -> Any:
        """Return grad * f'(x)."""
        x = _as_array(x)
        # A constant derivative may be a bare number.
        return np.multiply(grad, np.ones_like(x) * apply(derivative_of(self), x), out=out)

    def __str__(self) -> str:
        given = ", ".join(f"{name}={value:g}" for name, value in self.parameters.items())
        return f"{self.name}({given})" if given else self.name

    def __repr__(self) -> str:
        return f"<Activation {self}>"


@dataclass(frozen=True, repr=False)
class _Builtin(Activation):
    """A compiled activation. Its name and parameters say all there is to compare or pickle."""

    forward: Function = field(compare=False)
    derivative: Function = field(compare=False)
    _backward: Function = field(compare=False, kw_only=True)
    _given: tuple[tuple[str, float], ...] = field(kw_only=True)
    builtin: ClassVar[bool] = True

    @property
    def parameters(self) -> dict[str, float]:
        return dict(self._given)

    def __call__(self, x: Any, *, out: Any = None) -> Any:
        return self.forward(x, out=out)

    def backward(self, x: Any, grad: Any, *, out: Any = None) -> Any:
        return self._backward(x, grad, out=out)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(get, self.name, **self.parameters), ()


@public
def names() -> list[str]:
    """Return the name of every built-in activation."""
    return list(ROWS)


@public
def get(name: ActivationLike, **parameters: float) -> Activation:
    """Return the activation called `name`, with these parameters fixed.

    Case, "-", "_" and spaces are ignored, and the spellings of PyTorch, Keras, scikit-learn and
    Hugging Face are known. A spelling picks the function, never that library's defaults.
    cyact's own function, such as `cyact.gelu`, stands for its name. An `Activation` is returned as
    it is, or with the parameters changed.

    >>> get("LeakyReLU", alpha=0.2)([-1.0, 3.0])
    array([-0.2,  3. ])
    """
    if isinstance(name, str):
        activation = _look_up(name)
    elif isinstance(name, Activation):
        activation = name
    else:
        activation = _of_function(name)
    if not parameters:
        return activation
    if not activation.builtin:
        raise TypeError(
            f"{activation.name!r} is not built in, so it cannot take {', '.join(parameters)}. "
            "Fix the values inside its forward and derivative."
        )
    return _bind(activation.name, activation.parameters | parameters)


def derivative_of(activation: Activation) -> Function:
    """Return the derivative, for a caller that cannot do without it."""
    if activation.derivative is None:
        raise TypeError(
            f"{activation.name!r} has no derivative, and this needs one. "
            "Give it as Activation(name, forward, derivative)."
        )
    return activation.derivative


def apply(function: Function, x: Any) -> Any:
    """Call a user's function on an array, and say so if it was written for one number."""
    try:
        return function(x)
    except (TypeError, ValueError) as error:
        if not _takes_one_number(function):
            raise
        raise TypeError(
            f"{name_of(function)} takes one number, but an activation is given a whole array. "
            "Write it with NumPy: np.tanh for math.tanh, np.maximum for max and np.where for if."
        ) from error


def name_of(function: Function) -> str:
    """Return what to call a function that may be any callable."""
    return getattr(function, "__name__", None) or repr(function)


def plain(name: str) -> str:
    """Return a name without the case and separators in which spellings differ."""
    return "".join(name.lower().replace("-", " ").replace("_", " ").split())


def suggestion(name: str, known: Mapping[str, str]) -> str:
    """Return a sentence that offers what the spellings nearest to a wrong one stand for."""
    from difflib import get_close_matches

    meant = {plain(spelling): each for spelling, each in known.items()}
    nearest = dict.fromkeys(repr(meant[match]) for match in get_close_matches(plain(name), meant))
    return f" Did you mean {' or '.join(nearest)}?" if nearest else ""


def _of_function(function: object) -> Activation:
    """The built-in that is this function, with the parameters that a `partial` has fixed."""
    if isinstance(function, partial) and not function.args:
        return get(function.func, **function.keywords)
    name = name_of(function) if callable(function) else type(function).__name__
    if name in OPERATIONS and PUBLIC[name] is function and not OPERATIONS[name].suffix:
        return _look_up(name)
    given = f"some other function, {name}" if callable(function) else name
    raise TypeError(
        "an activation must be a name such as 'relu', a function such as cyact.relu or an "
        f"Activation, not {given}. Wrap your own as Activation(name, forward, derivative)."
    )


@cache
def _look_up(spelling: str) -> Activation:
    key = plain(spelling)
    if key == "quickgelu":  # Not a GELU with another default, but a name for this very function.
        return _bind("swish", {"beta": 1.702})
    known = {name: name for name in ROWS} | _OTHER_NAMES
    for other, name in known.items():
        if plain(other) == key:
            return _bind(name, {})
    for other, name in _NOT_ELEMENTWISE.items():
        if plain(other) == key:
            raise ValueError(
                f"{spelling!r} is not a function of one element alone. Call cyact.{name} itself."
            )
    if "gelu" in key and "approx" in key:  # Libraries give such names to either.
        raise ValueError(
            f"{spelling!r} could be either approximation of GELU. Take 'gelu_tanh', the usual one, "
            "or 'quick_gelu', which is x·σ(1.702·x)."
        )
    offered = known | {"quick_gelu": "quick_gelu"}
    raise ValueError(
        f"unknown activation {spelling!r}.{suggestion(spelling, offered)} "
        "cyact.names() lists them all."
    )


def _bind(name: str, parameters: dict[str, float]) -> Activation:
    row = ROWS[name]
    accepted = [parameter.name for parameter in row.slope_parameters]
    for given in parameters:
        if given not in accepted:
            takes = " and ".join(accepted) or "none"
            raise TypeError(f"{name} has no parameter {given!r}; it takes {takes}")
    forward, derivative, backward = (PUBLIC[form.name] for form in forms(row))
    derivative(0.0, **parameters)  # A bad value fails here, rather than at some later call.
    slope = {key: float(parameters[key]) for key in accepted if key in parameters}
    value = {each.name: slope[each.name] for each in row.parameters if each.name in slope}
    return _Builtin(
        name,
        _fix(forward, value),
        _fix(derivative, slope),
        _backward=_fix(backward, slope),
        _given=tuple(slope.items()),
    )


def _fix(function: Function, parameters: dict[str, float]) -> Function:
    return partial(function, **parameters) if parameters else function


def _takes_one_number(function: Function) -> bool:
    """Whether it takes a number but not even the plainest array."""

    def attempt(x: Any) -> Any:
        with suppress(Exception):
            return function(x)

    return np.isscalar(attempt(0.5)) and attempt(np.full(2, 0.5)) is None


def _as_array(x: Any) -> Any:
    # A user's `2 * x` would repeat a list, and a ufunc would drop the mask of a netCDF variable.
    # Arrays of other libraries keep their labels.
    return x if hasattr(x, "__array_ufunc__") else np.multiply(np.asanyarray(x), 1.0)
