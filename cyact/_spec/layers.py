"""What else lies between a network's matrix products."""

from .terms import (
    AXES,
    AXIS,
    FULL,
    GRAD,
    OUT,
    Operand,
    OperationSpec,
    Option,
    Parameter,
    Result,
    X,
    Y,
    gradients_for,
)  # fmt: skip

ALPHA, CHANNEL_AXIS = Operand("alpha", "channels", "slopes"), Option("axis", "int | None", None)
GATE, VALUE = Operand("gate", "lead"), Operand("value", "mutual")
ACTIVATION = Option("activation", "str | Activation", "swish", in_c="const char*")
OUT_PAIR = Option("out", "tuple[Array, Array] | None", None)
PACKING = (
    AXIS, ACTIVATION._replace(default="sigmoid"), Option("gate", "Gate", "second"), OUT
)  # fmt: skip

GATES = (
    OperationSpec("prelu", "", "gates", "elementwise",
        (X, ALPHA, CHANNEL_AXIS, OUT), FULL, kernel="prelu"),
    OperationSpec("prelu", "_backward", "gates", "elementwise",
        (X, GRAD, ALPHA, CHANNEL_AXIS), gradients_for(X, ALPHA), kernel="prelu_backward"),
    OperationSpec("gated", "", "gates", "elementwise",
        (GATE, VALUE, ACTIVATION, OUT), FULL, kernel="gated_{activation}"),
    OperationSpec("gated", "_backward", "gates", "elementwise",
        (GATE, VALUE, GRAD, ACTIVATION, OUT_PAIR), gradients_for(GATE, VALUE),
        kernel="gated_{activation}_backward"),
    OperationSpec("glu", "", "gates", "halves",
        (X, *PACKING), (Result("out", "half"),), kernel="gated_{activation}"),
    OperationSpec("glu", "_backward", "gates", "halves",
        (X, GRAD, *PACKING), FULL, kernel="gated_{activation}_backward"),
)  # fmt: skip

LAYER_BIAS = Operand("bias", "along_axis", "parameters")
BIASING = (LAYER_BIAS, ACTIVATION._replace(default="linear"))

BIASED = (
    OperationSpec("biased", "", "bias", "elementwise",
        (X, *BIASING, AXIS, OUT), FULL,
        kernel="biased_{activation}", exported=(X, *BIASING)),
    OperationSpec("biased", "_backward", "bias", "elementwise",
        (X, GRAD, *BIASING, AXIS, OUT), gradients_for(X, LAYER_BIAS),
        kernel="biased_{activation}_backward", exported=(X, GRAD, *BIASING)),
)  # fmt: skip

RATE = Parameter("rate", None, "unit", required=True)
SEED = Option("seed", "int", None, required=True, in_c="uint64_t")
LEADING_GRAD = GRAD._replace(relation="lead")

DROPOUT = (
    OperationSpec("dropout", "", "dropout", "numbered",
        (X, RATE, SEED, OUT), FULL,
        kernel="dropout", exported=(X, RATE, SEED), in_numba=True),
    OperationSpec("dropout", "_backward", "dropout", "numbered",
        (LEADING_GRAD, RATE, SEED, OUT), FULL,
        kernel="dropout", exported=(LEADING_GRAD, RATE, SEED), in_numba=True),
)  # fmt: skip

NORM_WEIGHT = Operand("weight", "along_axis", "parameters", required=False)
NORM_BIAS = LAYER_BIAS._replace(required=False)
LAYER_EPS, RMS_EPS = Parameter("eps", 1e-5, "positive"), Parameter("eps", 1e-6, "positive")
FOR_X, FOR_WEIGHT = Result("x", "operand", "x"), Result("weight", "row", "weight")

NORMS = (
    OperationSpec("layer_norm", "", "norms", "rows",
        (X, NORM_WEIGHT, NORM_BIAS, AXES, LAYER_EPS, OUT), FULL,
        kernel="layer_norm", exported=(X, NORM_WEIGHT, NORM_BIAS, LAYER_EPS), in_numba=True),
    OperationSpec("layer_norm", "_backward", "norms", "rows",
        (X, GRAD, NORM_WEIGHT, AXES, LAYER_EPS, OUT),
        (FOR_X, FOR_WEIGHT, Result("bias", "row", "bias")),
        kernel="layer_norm_backward", exported=(X, GRAD, NORM_WEIGHT, LAYER_EPS), in_numba=True),
    OperationSpec("rms_norm", "", "norms", "rows",
        (X, NORM_WEIGHT, AXES, RMS_EPS, OUT), FULL,
        kernel="rms_norm", exported=(X, NORM_WEIGHT, RMS_EPS), in_numba=True),
    OperationSpec("rms_norm", "_backward", "norms", "rows",
        (X, GRAD, NORM_WEIGHT, AXES, RMS_EPS, OUT), (FOR_X, FOR_WEIGHT),
        kernel="rms_norm_backward", exported=(X, GRAD, NORM_WEIGHT, RMS_EPS), in_numba=True),
)  # fmt: skip

WHERE = Operand("where", "broadcast", "mask", required=False)
SCORE_BIAS = Operand("bias", "broadcast", "parameters", required=False)
TEMPERATURE = Parameter("temperature", 1.0, "unrounded", per_row=True)
SCORING = (AXES, WHERE, TEMPERATURE._replace(domain="unrounded_or_zero"), SCORE_BIAS, OUT)
KEEPDIMS = Option("keepdims", "bool", False)

SOFTMAX_FAMILY = (
    OperationSpec("softmax", "", "softmax", "rows",
        (X, *SCORING), FULL,
        kernel="softmax", exported=(X,), in_numba=True),
    OperationSpec("softmax", "_backward", "softmax", "rows",
        (Y, GRAD, AXES, WHERE, TEMPERATURE, OUT), FULL,
        kernel="softmax_backward", exported=(Y, GRAD), in_numba=True),
    OperationSpec("log_softmax", "", "softmax", "rows",
        (X, *SCORING), FULL,
        kernel="log_softmax", exported=(X,), in_numba=True),
    OperationSpec("log_softmax", "_backward", "softmax", "rows",
        (Y, GRAD, AXES, WHERE, TEMPERATURE, OUT), FULL,
        kernel="log_softmax_backward", exported=(Y, GRAD), in_numba=True),
    OperationSpec("logsumexp", "", "softmax", "rows",
        (X, AXES, WHERE, SCORE_BIAS, KEEPDIMS, OUT), (Result("totals", "per_row"),),
        kernel="logsumexp", exported=(X,), in_numba=True),
)  # fmt: skip

LAYER_OPERATIONS = (*GATES, *BIASED, *DROPOUT, *NORMS, *SOFTMAX_FAMILY)
