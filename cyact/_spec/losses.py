"""The losses, and the output layer."""

from typing import NamedTuple

from .terms import AXIS, OUT, Operand, OperationSpec, Option, Result, gradients_for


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

LOSS_OPERATIONS = (*(each for loss in LOSSES for each in loss_operations(loss)), OUTPUT_GRADIENTS)
