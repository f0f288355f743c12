"""Every public array operation, declared once.

The wrappers, the Cython exports, Numba's overloads, the glue for other libraries' arrays, the
tests' catalogue and the benchmark's cells all follow from it. The build reads it too, so it
imports nothing from the package.
"""

from typing import Literal, NamedTuple


class Parameter(NamedTuple):
    """A real scalar argument. A "bound" may be infinite; "ordered" is one not below the last."""

    name: str
    default: float
    domain: Literal["real", "positive", "nonnegative", "unrounded", "bound", "ordered"] = "real"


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


# Which entries of the operands an entry of the result depends on.
Kind = Literal[
    "elementwise",  # Those at its own position.
    "halves",  # Those at its position in each half of the first operand, along `axis`.
    "rows",  # Its whole row along `axis`.
    "loss",  # Any.
    "output_layer",  # Any. It also takes the options of the loss that its `loss` names.
]

# How an operand's shape relates to the first one's, or in the output layer to the scores'.
Relation = Literal[
    "lead",  # It is the first.
    "mutual",  # The two broadcast together.
    "broadcast",  # It broadcasts to the shape that the operation works in.
    "channels",  # The same, or it is 1-d and lies along `axis`.
    "along_axis",  # It has one value for each position in a row.
    "same",  # It has the same shape.
    "labels",  # It has a class for each row, or the same shape and a probability for each class.
    "samples",  # It broadcasts to the unreduced loss, with which it aligns from the front.
    "matrix",  # It is (outputs, features).
]

Content = Literal[
    "reals",
    "outputs",  # What the forward function returned.
    "slopes",  # Finite, and with no say in the result's dtype.
    "mask",  # True for the entries that count.
    "probabilities",
    "classes",
    "weights",
]


class Operand(NamedTuple):
    """An array argument."""

    name: str
    relation: Relation
    holds: Content = "reals"
    required: bool = True
    default: float | None = None

    @property
    def annotation(self) -> str:
        return "Array" if self.required or self.default is not None else "Array | None"


class Option(NamedTuple):
    """Any argument that is neither an operand nor a kernel's parameter."""

    name: str
    annotation: str
    default: object


class Result(NamedTuple):
    """One of the arrays that an operation returns."""

    name: str
    shape: Literal[
        "full",  # The one that the operands broadcast to.
        "half",  # That, halved along `axis`.
        "per_row",  # That, without `axis` unless `keepdims` is set.
        "operand",  # That of the operand `of`. It is a gradient, summed where that was broadcast.
        "loss",  # As `reduction` says.
    ] = "full"
    of: str = ""


Argument = Operand | Parameter | Option


class OperationSpec(NamedTuple):
    """A public function. Its name is its stem and its suffix."""

    stem: str
    suffix: str
    family: str
    kind: Kind
    arguments: tuple[Argument, ...]  # In the order of its signature.
    results: tuple[Result, ...]
    kernel: str  # The name under which each instruction set offers its loops.
    exported: tuple[Argument, ...] = ()  # What it takes in cyact.kernels. This never changes.
    in_numba: bool = False

    @property
    def name(self) -> str:
        return self.stem + self.suffix

    @property
    def operands(self) -> tuple[Operand, ...]:
        return tuple(each for each in self.arguments if isinstance(each, Operand))

    @property
    def required(self) -> tuple[str, ...]:
        """The names of the operands that every call has."""
        return tuple(each.name for each in self.operands if each.required)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(each for each in self.arguments if isinstance(each, Parameter))

    @property
    def takes_out(self) -> bool:
        return OUT in self.arguments

    @property
    def reduces_rows(self) -> bool:
        return self.results[0].shape == "per_row"


X, Y = Operand("x", "lead"), Operand("y", "lead", "outputs")
GRAD = Operand("grad", "broadcast")
AXIS, AXES = Option("axis", "int", -1), Option("axis", "Axis", -1)
OUT = Option("out", "Array | None", None)
FULL = (Result("out"),)


def gradients_for(*operands: Operand) -> tuple[Result, ...]:
    return tuple(Result(each.name, "operand", each.name) for each in operands)


def activation_operation(form: Form) -> OperationSpec:
    operands = {each.name: each for each in (X, Y, GRAD)}
    taken: tuple[Argument, ...] = (*(operands[name] for name in form.arrays), *form.parameters)
    return OperationSpec(
        form.name.removesuffix(form.suffix), form.suffix, "activations", "elementwise",
        (*taken, OUT), FULL, kernel=form.name, exported=taken, in_numba=True,
    )  # fmt: skip


ALPHA, CHANNEL_AXIS = Operand("alpha", "channels", "slopes"), Option("axis", "int | None", None)
GATE, VALUE = Operand("gate", "lead"), Operand("value", "mutual")
ACTIVATION = Option("activation", "str | Activation", "swish")

GATES = (
    OperationSpec("prelu", "", "gates", "elementwise",
        (X, ALPHA, CHANNEL_AXIS, OUT), FULL, kernel="prelu"),
    OperationSpec("prelu", "_backward", "gates", "elementwise",
        (X, GRAD, ALPHA, CHANNEL_AXIS), gradients_for(X, ALPHA), kernel="prelu_backward"),
    OperationSpec("gated", "", "gates", "elementwise",
        (GATE, VALUE, ACTIVATION, OUT), FULL, kernel="gated_{activation}"),
    OperationSpec("gated", "_backward", "gates", "elementwise",
        (GATE, VALUE, GRAD, ACTIVATION), gradients_for(GATE, VALUE),
        kernel="gated_{activation}_backward"),
    OperationSpec("glu", "", "gates", "halves",
        (X, AXIS, OUT), (Result("out", "half"),), kernel="gated_sigmoid"),
    OperationSpec("glu", "_backward", "gates", "halves",
        (X, GRAD, AXIS, OUT), FULL, kernel="gated_sigmoid_backward"),
)  # fmt: skip

WHERE = Operand("where", "broadcast", "mask", required=False)
TEMPERATURE = Parameter("temperature", 1.0, "unrounded")
KEEPDIMS = Option("keepdims", "bool", False)

SOFTMAX_FAMILY = (
    OperationSpec("softmax", "", "softmax", "rows",
        (X, AXES, WHERE, TEMPERATURE, OUT), FULL,
        kernel="softmax", exported=(X,), in_numba=True),
    OperationSpec("softmax", "_backward", "softmax", "rows",
        (Y, GRAD, AXES, WHERE, TEMPERATURE, OUT), FULL,
        kernel="softmax_backward", exported=(Y, GRAD), in_numba=True),
    OperationSpec("log_softmax", "", "softmax", "rows",
        (X, AXES, WHERE, TEMPERATURE, OUT), FULL,
        kernel="log_softmax", exported=(X,), in_numba=True),
    OperationSpec("log_softmax", "_backward", "softmax", "rows",
        (Y, GRAD, AXES, WHERE, TEMPERATURE, OUT), FULL,
        kernel="log_softmax_backward", exported=(Y, GRAD), in_numba=True),
    OperationSpec("logsumexp", "", "softmax", "rows",
        (X, AXES, WHERE, KEEPDIMS, OUT), (Result("totals", "per_row"),),
        kernel="logsumexp", exported=(X,), in_numba=True),
)  # fmt: skip


class LossSpec(NamedTuple):
    """What there is to know about a loss, apart from its math."""

    name: str
    formula: str
    note: str
    target: Operand
    options: tuple[Operand | Option, ...]
    kernel: str  # "{suffix}" stands for that of each of its functions.
    module: str = "element_loss"  # The one in cyact/_calls that has its entry point.


SCORES = Operand("scores", "lead")
SAMPLE_WEIGHT = Operand("sample_weight", "samples", "weights", required=False)
REDUCTION = Option("reduction", "Reduction", "mean")
LOSS, GRADIENT, HESSIAN = Result("loss", "loss"), Result("gradient"), Result("hessian")

LOSSES = (
    LossSpec(
        "squared_error",
        "(scores − target)², with no ½",
        "`target` has the shape of `scores`.",
        Operand("target", "same"),
        (SAMPLE_WEIGHT,),
        kernel="squared_error{suffix}",
    ),
    LossSpec(
        "logistic_loss",
        "−w·y·log σ(a) − (1 − y)·log σ(−a), for raw scores a and targets y in [0, 1]",
        "w is `positive_weight`, which broadcasts to the scores.",
        Operand("target", "same", "probabilities"),
        (SAMPLE_WEIGHT, Operand("positive_weight", "broadcast", "weights", False, 1.0)),
        kernel="logistic_loss{suffix}",
    ),
    LossSpec(
        "cross_entropy",
        "−Σ t·log softmax(scores) along `axis`, where t is the smoothed, class-weighted target",
        "A `target` with the shape of `scores` holds probabilities. Without the class axis it "
        "holds\n    labels, and rows labelled `ignore_index` count for nothing.",
        Operand("target", "labels", "classes"),
        (
            AXIS,
            SAMPLE_WEIGHT,
            Operand("class_weight", "along_axis", "weights", required=False),
            Option("ignore_index", "int | None", -100),
            Option("label_smoothing", "float", 0.0),
        ),
        kernel="cross_entropy",
        module="cross_entropy",
    ),
)


def loss_operations(loss: LossSpec) -> list[OperationSpec]:
    """The loss, the loss with its gradient, and the gradient with the Hessian."""
    variants = {
        "": ((REDUCTION,), (LOSS,)),
        "_and_gradient": ((REDUCTION, OUT), (LOSS, GRADIENT)),
        "_gradient_and_hessian": ((), (GRADIENT, HESSIAN)),
    }
    operands = SCORES, loss.target
    return [
        OperationSpec(
            loss.name, suffix, "losses", "loss", (*operands, *loss.options, *more), results,
            kernel=loss.kernel.format(suffix=suffix), exported=operands,
        )
        for suffix, (more, results) in variants.items()
    ]  # fmt: skip


HIDDEN, WEIGHTS = Operand("hidden", "lead"), Operand("weights", "matrix")
BIAS = Operand("bias", "along_axis", required=False)

OUTPUT_GRADIENTS = OperationSpec(
    "output_gradients", "", "output_layer", "output_layer",
    (HIDDEN, WEIGHTS, Operand("target", "labels", "classes"),
        Option("loss", "str", "cross_entropy"), BIAS, REDUCTION),
    (LOSS, *gradients_for(WEIGHTS, BIAS, HIDDEN)),
    kernel="",  # It runs its loss's.
)  # fmt: skip

OPERATIONS = {
    operation.name: operation
    for operation in (
        *map(activation_operation, all_forms()),
        *GATES,
        *SOFTMAX_FAMILY,
        *(operation for loss in LOSSES for operation in loss_operations(loss)),
        OUTPUT_GRADIENTS,
    )
}


def family(name: str) -> list[OperationSpec]:
    return [operation for operation in OPERATIONS.values() if operation.family == name]


class Export(NamedTuple):
    """An operation as cyact.kernels offers it: C functions of contiguous arrays."""

    name: str
    kernel: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    by_rows: bool  # It takes matrices, not vectors.
    per_row: tuple[str, ...]  # The arrays that have one value for each row.
    labels: tuple[str, ...]  # Those of them that hold int64.
    is_loss: bool  # It returns the summed loss.
    takes_probabilities: bool


def export_of(operation: OperationSpec) -> Export:
    operands = [each for each in operation.exported if isinstance(each, Operand)]
    outputs = [each for each in operation.results if each != LOSS]
    labels = tuple("labels" for each in operands if each.relation == "labels")
    return Export(
        operation.name,
        operation.kernel,
        inputs=tuple("labels" if each.relation == "labels" else each.name for each in operands),
        outputs=tuple(each.name for each in outputs),
        parameters=tuple(each for each in operation.exported if isinstance(each, Parameter)),
        by_rows=operation.kind == "rows" or AXIS in operation.arguments,
        per_row=labels + tuple(each.name for each in outputs if each.shape == "per_row"),
        labels=labels,
        is_loss=LOSS in operation.results,
        takes_probabilities=any(each.holds == "probabilities" for each in operands),
    )


def exports(*kinds: Kind) -> list[Export]:
    """Those of the operations of these kinds."""
    return [export_of(each) for each in OPERATIONS.values() if each.exported and each.kind in kinds]
