"""The activations, each with its derivative and its backward pass."""

from typing import NamedTuple

from .terms import FULL, GRAD, OUT, Argument, OperationSpec, Parameter, X, Y


class ActivationSpec(NamedTuple):
    """What there is to know about an activation, apart from its math."""

    name: str
    formula: str
    suits: str
    parameters: tuple[Parameter, ...] = ()
    kinks: str = ""  # The slope given where the function has none.
    flat: bool = False  # It can be constant on a stretch, where its backward is 0 for any grad.
    slope_only: tuple[Parameter, ...] = ()  # Taken by the derivative and the backward alone.

    @property
    def slope_parameters(self) -> tuple[Parameter, ...]:
        """The parameters of the derivative and the backward."""
        return self.parameters + self.slope_only


ACTIVATIONS = (
    ActivationSpec("linear", "x", "regression outputs"),
    ActivationSpec("sigmoid", "σ(x) = 1 / (1 + e^-x)", "gates, binary outputs"),
    ActivationSpec("tanh", "tanh(x)", "recurrent states"),
    ActivationSpec("relu", "max(x, 0)", "most hidden layers",
        kinks="at_zero at 0", flat=True, slope_only=(Parameter("at_zero", 0.0),)),
    ActivationSpec("leaky_relu", "x if x > 0, else alpha·x", "layers where ReLUs die",
        (Parameter("alpha", 0.01),), kinks="alpha at 0", flat=True),
    ActivationSpec("elu", "x if x > 0, else alpha·(e^x − 1)", "deep dense networks",
        (Parameter("alpha", 1.0),), kinks="alpha at 0"),
    ActivationSpec("swish", "x·σ(beta·x)", "deep image models, gated layers",
        (Parameter("beta", 1.0),)),
    ActivationSpec("gelu", "x·Φ(x)", "transformers"),
    ActivationSpec("gelu_tanh", "x·σ(2·√(2/π)·(x + 0.044715·x³))", "GPT-style transformers"),
    ActivationSpec("softplus", "log(1 + e^(beta·x)) / beta", "positive outputs",
        (Parameter("beta", 1.0, "positive"),)),
    ActivationSpec("log_sigmoid", "log σ(x)", "log-probabilities"),
    ActivationSpec("mish", "x·tanh(softplus(x))", "object detectors"),
    ActivationSpec("selu", "scale·elu(x, alpha), with scale ≈ 1.0507 and alpha ≈ 1.6733",
        "self-normalising networks", kinks="scale·alpha at 0"),
    ActivationSpec("celu", "x if x > 0, else alpha·(e^(x/alpha) − 1)",
        "ELU with a continuous slope",
        (Parameter("alpha", 1.0, "positive"),)),
    ActivationSpec("softsign", "x / (1 + |x|)", "a tanh that saturates slowly"),
    ActivationSpec("squareplus", "(x + √(x² + b)) / 2", "positive outputs",
        (Parameter("b", 4.0, "positive"),)),
    ActivationSpec("tanh_shrink", "x − tanh(x)", "smooth denoising"),
    ActivationSpec("relu6", "clip(x, 0, 6)", "quantised models", kinks="0 at 0 and 6", flat=True),
    ActivationSpec("hard_tanh", "clip(x, low, high)", "bounded outputs",
        (Parameter("low", -1.0, "bound"), Parameter("high", 1.0, "ordered")),
        kinks="0 at low and high", flat=True),
    ActivationSpec("hard_sigmoid", "clip(slope·x + offset, 0, 1)", "gates in mobile models",
        (Parameter("slope", 1 / 6), Parameter("offset", 0.5)), kinks="0 at both", flat=True),
    ActivationSpec("hard_swish", "x·clip(x + 3, 0, 6) / 6", "mobile image models",
        kinks="0 at −3, 1 at 3", flat=True),
    ActivationSpec("soft_shrink", "x − clip(x, −cutoff, cutoff)", "sparse coding",
        (Parameter("cutoff", 0.5, "nonnegative"),), kinks="0 at ±cutoff", flat=True),
    ActivationSpec("hard_shrink", "x if |x| > cutoff, else 0", "sparse coding",
        (Parameter("cutoff", 0.5, "nonnegative"),), kinks="0 at ±cutoff", flat=True),
    ActivationSpec("threshold", "x if x > cutoff, else value", "sparse autoencoders",
        (Parameter("cutoff", 1.0), Parameter("value", 0.0)), kinks="0 at cutoff", flat=True),
    ActivationSpec("squared_relu", "max(x, 0)²", "transformers with sparse activations", flat=True),
    ActivationSpec("exponential", "e^x", "rates and variances"),
    ActivationSpec("sparse_plus", "0 up to −1, (x + 1)² / 4 between, x from 1",
        "a softplus that reaches 0", flat=True),
    ActivationSpec("sparse_sigmoid", "clip((x + 1) / 2, 0, 1)", "gates that shut fully",
        kinks="0 at ±1", flat=True),
)  # fmt: skip

ALIASES = {"silu": "swish"}

# The activations whose slope follows from their output, with the parameters that takes.
FROM_OUTPUT: dict[str, tuple[Parameter, ...]] = {
    "sigmoid": (),
    "tanh": (),
    "elu": (Parameter("alpha", 1.0, "nonnegative"),),
}

ROWS = {row.name: row for row in ACTIVATIONS}


class Form(NamedTuple):
    """One of an activation's three functions."""

    name: str
    suffix: str
    arrays: tuple[str, ...]
    parameters: tuple[Parameter, ...]


def forms(row: ActivationSpec) -> tuple[Form, Form, Form]:
    """The value, the derivative and the backward."""
    return (
        Form(row.name, "", ("x",), row.parameters),
        Form(row.name + "_derivative", "_derivative", ("x",), row.slope_parameters),
        Form(row.name + "_backward", "_backward", ("x", "grad"), row.slope_parameters),
    )


def all_forms() -> list[Form]:
    """Every function that takes x, or x and grad, element by element."""
    suffix = "_backward_from_output"
    return [form for row in ACTIVATIONS for form in forms(row)] + [
        Form(name + suffix, suffix, ("y", "grad"), parameters)
        for name, parameters in FROM_OUTPUT.items()
    ]


def activation_operation(form: Form) -> OperationSpec:
    operands = {each.name: each for each in (X, Y, GRAD)}
    taken: tuple[Argument, ...] = (*(operands[name] for name in form.arrays), *form.parameters)
    return OperationSpec(
        form.name.removesuffix(form.suffix), form.suffix, "activations", "elementwise",
        (*taken, OUT), FULL, kernel=form.name, exported=taken, in_numba=True,
    )  # fmt: skip
