"""What the row operations compute. passes.pxi.in turns these tables into loops.

A formula is some assignments, in Cython. They may read the ARRAYS, a Field or a Setting of
interface.pxd by its name in lower case, `zero`, `one`, and earlier lower-case names. Names in
capitals are results.
"""

from typing import NamedTuple

Formula = dict[str, str]

ARRAYS = {"x": "FIRST", "grad": "SECOND", "target": "SECOND", "factor": "FILTER", "kept": "RESULT"}
ROW_FIELDS = [
    "peak", "sum", "peaks", "cost", "mass", "mass_off_peak", "weight", "log_total", "inverse",
    "complement", "scale", "target_weight",
]  # fmt: skip
SETTINGS = ["shrink", "heat", "more_heat", "gradient_scale", "target_scale", "target_floor"]

# Formulas for each entry. A result that names a Role is stored. PEAK is the largest in the row,
# and any other Field is summed over it.

PLAIN = {"exponent": "x - peak"}
TEMPERED = {"exponent": "mul_add(x, shrink, -(peak * shrink)) * heat * more_heat"}
CAPPED = {"exponent": "at_most(x, largest(x)) - clamp(peak, -largest(x), largest(x))"}
COOLING = " * (shrink * heat) * more_heat"

SUMMED = {"e": "exp_of_negative(exponent)", "SUM": "e"}
# With PEAKS, each lane holds its largest term back from SUM, and counts it if it is a peak's 1.
# So the rest keeps its digits, however small it is.
APART = SUMMED | {"PEAKS": "e"}
KEEP = {"RESULT": "e"}
TARGETS = {
    "COST": "times(target, -exponent)",
    "MASS": "target",
    "MASS_OFF_PEAK": "choose(x == peak, zero, target)",
}
WEIGHED = {"RESULT": "times(scale, kept)"}  # A weight of 0 gives 0, even against NaN.
# p·Σt − t would cancel at a peak that leads its row. `cost` holds the gradient there.
LESS_TARGETS = {
    "usual": "times(scale, kept) - target_weight * target",
    "RESULT": "choose(kept * inverse > unseen(<floating>0.75), cost, usual)",
}
HESSIAN = {  # p·(1 − p)·Σt
    "p": "kept * inverse",
    "HESSIAN": "times(scale, kept * choose(p > <floating>0.75, complement, one - p))",
}
SMOOTHED = "mul_add(x, target_scale, target_floor)"
SOFTMAX_GRADIENT = "x * (grad - sum)"
LOG_SOFTMAX_GRADIENT = "mul_add(exp_of_negative(at_most(x, 88)), -sum, grad)"

PASSES: dict[str, Formula] = {
    "find_peak": {"PEAK": "x"},
    "keep_exponentials": PLAIN | SUMMED | KEEP,
    "keep_tempered": TEMPERED | SUMMED | KEEP,
    "keep_apart": PLAIN | APART | KEEP,
    "keep_with_targets": PLAIN | APART | TARGETS | KEEP,
    "add_apart": PLAIN | APART,
    "add_tempered": TEMPERED | APART,
    "add_capped": CAPPED | APART,  # A row whose peak is infinite still has a logsumexp.
    "add_with_targets": PLAIN | APART | TARGETS,
    "add_products": {"SUM": "x * grad"},
    "add_gradients": {"SUM": "grad"},
    "scale_kept": {"RESULT": "scale * kept"},
    "weigh_kept": WEIGHED,
    "weigh_with_hessian": WEIGHED | HESSIAN,
    "subtract_targets": LESS_TARGETS,
    "subtract_with_hessian": LESS_TARGETS | HESSIAN,
    "subtract_logarithm": PLAIN | {"RESULT": "exponent - log_total"},
    "subtract_tempered": TEMPERED | {"RESULT": "exponent - log_total"},
    "softmax_gradient": {"RESULT": SOFTMAX_GRADIENT},
    "cooled_softmax_gradient": {"RESULT": SOFTMAX_GRADIENT + COOLING},
    "log_softmax_gradient": {"RESULT": LOG_SOFTMAX_GRADIENT},
    "cooled_log_softmax_gradient": {"RESULT": LOG_SOFTMAX_GRADIENT + COOLING},
    "prelu_gradients": {
        "SUM": "times(at_most(x, 0), grad)",
        "RESULT": "times(parametric_relu_derivative(x, weight), grad)",
    },
    "mask": {"RESULT": "choose(factor == zero, <floating>tile.absent, x)"},
    "smooth_targets": {"RESULT": SMOOTHED},
    "weigh_targets": {"RESULT": f"factor * {SMOOTHED}"},
}
FILTERS = ["mask", "smooth_targets", "weigh_targets"]  # Passes that run as a tile is loaded.

# Formulas for each row, once its sums are known.

REST = {"rest": "sum + at_least(peaks - one, 0)"}  # Beside the peak's 1. An empty row has no peak.
LOGARITHM = REST | {"logarithm": "finite_log1p(rest)"}
PROBABILITIES = REST | {
    "at_peak": "one / (one + rest)",
    "off_peak": "rest * at_peak",
    "factor": "weight * gradient_scale",
    "INVERSE": "at_peak",
    "COMPLEMENT": "off_peak",
}
LABEL_LOSS = LOGARITHM | {"ROW_RESULT": "times(weight, logarithm + (peak - cost))"}
LABEL_GRADIENT = PROBABILITIES | {
    # The gradient at the label is p − 1, which would cancel at the peak.
    "miss": "choose(cost == peak, off_peak, one - exp_of_negative(cost - peak) * at_peak)",
    "SCALE": "times(factor, at_peak)",
    "COST": "times(factor, -miss)",
}
TARGET_LOSS = LOGARITHM | {"ROW_RESULT": "times(weight, cost + times(mass, logarithm))"}
TARGET_GRADIENT = PROBABILITIES | {
    "TARGET_WEIGHT": "factor",
    "SCALE": "times(factor * mass, at_peak)",
    "COST": "factor * (mass_off_peak - off_peak * mass)",
}

SETTLEMENTS: dict[str, Formula] = {
    "settle_scale": {"SCALE": "one / sum"},
    "settle_sum": {"ROW_RESULT": "sum"},
    "settle_logsumexp": LOGARITHM | {"ROW_RESULT": "peak + logarithm"},
    "settle_logarithm": LOGARITHM | {"LOG_TOTAL": "logarithm"},
    "settle_label_loss": LABEL_LOSS,
    "settle_label_gradient": LABEL_GRADIENT,
    "settle_labels": LABEL_LOSS | LABEL_GRADIENT,
    "settle_targets": TARGET_LOSS | TARGET_GRADIENT,
}


class Steps(NamedTuple):
    """One form of a row operation. It finds the peak first, if it needs that."""

    add_up: str
    settle: str | None
    write: str | None


class Operation(NamedTuple):
    """The steps for each Form of interface.pxd, and what a mask puts in and takes out."""

    reduced: Steps | None
    usual: Steps
    extended: Steps | None
    absent: str = "-INFINITY"
    absent_result: str = "0"


OPERATIONS = {
    "softmax": Operation(
        None,
        Steps("keep_exponentials", "settle_scale", "scale_kept"),
        Steps("keep_tempered", "settle_scale", "scale_kept"),
    ),
    "log_softmax": Operation(
        Steps("add_capped", "settle_logsumexp", None),
        Steps("add_apart", "settle_logarithm", "subtract_logarithm"),
        Steps("add_tempered", "settle_logarithm", "subtract_tempered"),
        absent_result="-INFINITY",
    ),
    "cross_entropy_of_labels": Operation(
        Steps("add_apart", "settle_label_loss", None),
        Steps("keep_apart", "settle_labels", "weigh_kept"),
        Steps("keep_apart", "settle_label_gradient", "weigh_with_hessian"),
    ),
    "cross_entropy_of_targets": Operation(
        Steps("add_with_targets", "settle_targets", None),
        Steps("keep_with_targets", "settle_targets", "subtract_targets"),
        Steps("keep_with_targets", "settle_targets", "subtract_with_hessian"),
    ),
    "softmax_backward": Operation(
        None,
        Steps("add_products", None, "softmax_gradient"),
        Steps("add_products", None, "cooled_softmax_gradient"),
        absent="0",
    ),
    "log_softmax_backward": Operation(
        None,
        Steps("add_gradients", None, "log_softmax_gradient"),
        Steps("add_gradients", None, "cooled_log_softmax_gradient"),
    ),
    "prelu_backward": Operation(None, Steps("prelu_gradients", "settle_sum", None), None),
}
