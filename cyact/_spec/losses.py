"""The losses, and the output layer."""

from typing import Literal, NamedTuple

from .terms import (
    AXIS,
    OUT,
    Argument,
    Operand,
    OperationSpec,
    Option,
    Parameter,
    Result,
    gradients_for,
)


class LossSpec(NamedTuple):
    """What there is to know about a loss, apart from its math."""

    name: str
    formula: str
    note: str
    target: Operand
    # An element-wise loss has SAMPLE_WEIGHT, and then what its math takes after a and y: at most
    # one array of weights, and parameters.
    options: tuple[Argument, ...]
    kind: Literal["elementwise", "cross_entropy", "divergence"] = "elementwise"
    # An option whose default saves so much work that it gets loops of its own.
    specialised: Operand | Parameter | None = None
    # What a booster steps with. A "floored" Hessian is one that can be negative.
    curvature: Literal["hessian", "constant", "floored"] = "hessian"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(each for each in self.options if isinstance(each, Parameter))

    @property
    def has_classes(self) -> bool:
        """Whether it has one value for each row along `axis`, and not one for each score."""
        return AXIS in self.options


SCORES = Operand("scores", "lead")
SAMPLE_WEIGHT = Operand("sample_weight", "samples", "weights", required=False)
REDUCTION = Option("reduction", "Reduction", "mean")
LOSS, GRADIENT, HESSIAN = Result("loss", "loss"), Result("gradient"), Result("hessian")
TARGET, BINARY_TARGET = Operand("target", "same"), Operand("target", "same", "probabilities")
POSITIVE_WEIGHT = Operand("positive_weight", "broadcast", "weights", False, 1.0)
GAMMA = Parameter("gamma", 2.0, "nonnegative")

LOSSES = (
    LossSpec(
        "squared_error",
        "(scores − target)², with no ½",
        "`target` has the shape of `scores`.",
        TARGET,
        (SAMPLE_WEIGHT,),
    ),
    LossSpec(
        "logistic_loss",
        "−w·y·log σ(a) − (1 − y)·log σ(−a), for raw scores a and targets y in [0, 1]",
        "w is `positive_weight`, which broadcasts to the scores.",
        BINARY_TARGET,
        (SAMPLE_WEIGHT, POSITIVE_WEIGHT),
        specialised=POSITIVE_WEIGHT,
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
        kind="cross_entropy",
    ),
    LossSpec(
        "huber_loss",
        "r²/2 up to |r| = delta, and delta·(|r| − delta/2) beyond, with r = scores − target",
        "The Hessian is 1 up to |r| = delta, and 0 beyond.",
        TARGET,
        (SAMPLE_WEIGHT, Parameter("delta", 1.0, "positive")),
        curvature="constant",
    ),
    LossSpec(
        "quantile_loss",
        "max(q·(y − a), (q − 1)·(y − a)), for scores a, targets y and q = `quantile`",
        "The slope is 0 where a = y, and the Hessian is 0 everywhere.",
        TARGET,
        (SAMPLE_WEIGHT, Parameter("quantile", 0.5, "unit")),
        curvature="constant",
    ),
    LossSpec(
        "poisson_loss",
        "e^a − y·a, for scores a that are the logarithms of rates, and counts y ≥ 0",
        "It leaves out the constant log y!, and so can be negative.",
        Operand("target", "same", "counts"),
        (SAMPLE_WEIGHT,),
    ),
    LossSpec(
        "focal_loss",
        "w·(1 − p)^gamma·logistic_loss, where p = y·σ(a) + (1 − y)·σ(−a)",
        "w is alpha·y + (1 − alpha)·(1 − y), or 1 with no alpha. The Hessian can be negative.",
        BINARY_TARGET,
        (SAMPLE_WEIGHT, GAMMA, Parameter("alpha", None, "unit")),
        specialised=GAMMA,
        curvature="floored",
    ),
    LossSpec(
        "kl_divergence",
        "Σ t·log(t / p) along `axis`, with p = softmax(scores / T) and t = softmax(target / T)",
        "`target` holds the teacher's raw scores. T is `temperature`, and no T² is applied.",
        Operand("target", "same", "logits"),
        (AXIS, SAMPLE_WEIGHT, Parameter("temperature", 1.0, "positive")),
        kind="divergence",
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
            kernel=loss.name + ("" if loss.has_classes else suffix),
            exported=(*operands, *loss.parameters),
        )
        for suffix, (more, results) in variants.items()
    ]  # fmt: skip


HIDDEN, WEIGHTS = Operand("hidden", "lead"), Operand("weights", "matrix")
BIAS = Operand("bias", "along_axis", required=False)
LOSS_NAME = Option("loss", f"Literal{[loss.name for loss in LOSSES]}", "cross_entropy")
LAYER = HIDDEN, WEIGHTS, Operand("target", "labels", "classes"), LOSS_NAME, BIAS, REDUCTION

# These run their loss's kernel.
OUTPUT_LOSS = OperationSpec("output_loss", "", "output_layer", "output_layer", LAYER, (LOSS,), "")
OUTPUT_GRADIENTS = OUTPUT_LOSS._replace(
    stem="output_gradients", results=(LOSS, *gradients_for(WEIGHTS, BIAS, HIDDEN))
)

LOSS_OPERATIONS = (
    *(each for loss in LOSSES for each in loss_operations(loss)),
    OUTPUT_GRADIENTS,
    OUTPUT_LOSS,
)
