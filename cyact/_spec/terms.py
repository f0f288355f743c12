"""The terms in which an operation is declared."""

from typing import Any, Literal, NamedTuple

Domain = Literal[
    "real",
    "positive",
    "nonnegative",
    "unrounded",  # Positive as a double, whatever the working precision.
    "unrounded_or_zero",
    "unit",  # From 0 to 1, as a double.
    "bound",  # It may be infinite.
    "ordered",  # A bound that is not below the one before it.
]


class Parameter(NamedTuple):
    """A real scalar argument."""

    name: str
    default: Any  # A float, or None if it may be left unset, which a kernel sees as NaN.
    domain: Domain = "real"
    per_row: bool = False  # It may also be an array, with a value for each row.
    required: bool = False

    @property
    def annotation(self) -> str:
        return "float | None" if self.default is None else "float"


# Which entries of the operands an entry of the result depends on.
Kind = Literal[
    "elementwise",  # Those at its own position.
    "numbered",  # The same, and it depends on its index in C order.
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
    "parameters",  # With no say in the result's dtype.
    "mask",  # True for the entries that count.
    "probabilities",
    "counts",  # Finite and not negative. They need not be whole.
    "logits",  # Raw scores, as opposed to probabilities.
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
    required: bool = False
    in_c: str = ""  # Its type in cyact.kernels, if it is exported.


class Result(NamedTuple):
    """One of the arrays that an operation returns."""

    name: str
    shape: Literal[
        "full",  # The one that the operands broadcast to.
        "half",  # That, halved along `axis`.
        "per_row",  # That, without `axis` unless `keepdims` is set.
        "operand",  # That of the operand `of`. It is a gradient, summed where that was broadcast.
        "row",  # That of a row. It is the gradient for `of`, which need not be given.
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
    def values(self) -> tuple[Operand | Parameter, ...]:
        """What a kernel computes with: the operands, and then the parameters."""
        return *self.operands, *self.parameters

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
