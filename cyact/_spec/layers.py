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
)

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
