"""Where to start, for each kind of task."""

from dataclasses import dataclass

from cyact._diagnostics.text import Printed, table
from cyact._ops.registry import plain, suggestion


@dataclass(frozen=True, repr=False)
class Recommendation(Printed):
    """Names of cyact's functions, the usual choice first, and the reason for them."""

    task: str
    hidden: tuple[str, ...]
    output: tuple[str, ...]
    loss: str
    reason: str

    def __str__(self) -> str:
        rows = [
            ("task", self.task),
            ("hidden layers", ", ".join(self.hidden)),
            ("output unit", " or ".join(self.output)),
            ("loss", self.loss),
        ]
        return table(rows, [self.reason])


_ONE_CLASS = (
    "Softmax shares one unit of probability among classes that exclude each other. Give "
    "cross_entropy the raw scores: it applies the softmax itself."
)
_CLASSIFIER = (
    "ReLU is cheap and keeps a slope of 1 through deep stacks; swish is smooth and often does a "
    f"little better in very deep ones. {_ONE_CLASS}"
)
_YES_OR_NO = (
    "ReLU is cheap and does not saturate; take leaky_relu if units die. A sigmoid gives each "
    "output a probability of its own. Give logistic_loss the raw scores: it applies the sigmoid "
    "itself."
)
_REGRESSOR = "ReLU is cheap and does not saturate; ELU gives a smoother fit and dies less."

_ADVICE = (
    Recommendation("image", ("relu", "swish"), ("softmax",), "cross_entropy", _CLASSIFIER),
    Recommendation(
        "multiclass", ("relu", "swish"), ("softmax",), "cross_entropy",
        f"{_CLASSIFIER} For one yes or no see 'binary', and for several see 'multilabel'.",
    ),
    Recommendation("binary", ("relu", "leaky_relu"), ("sigmoid",), "logistic_loss", _YES_OR_NO),
    Recommendation("multilabel", ("relu", "leaky_relu"), ("sigmoid",), "logistic_loss", _YES_OR_NO),
    Recommendation(
        "regression", ("relu", "elu"), ("linear",), "squared_error",
        f"{_REGRESSOR} A linear output can reach any target.",
    ),
    Recommendation(
        "nonnegative_regression", ("relu", "elu"), ("relu", "softplus"), "squared_error",
        f"{_REGRESSOR} A ReLU output can be exactly 0, but learns nothing there; softplus stays "
        "positive and always has a slope.",
    ),
    Recommendation(
        "robust_regression", ("relu", "elu"), ("linear",), "huber_loss",
        f"{_REGRESSOR} Beyond delta the loss grows only linearly, so outliers cannot dominate. Set "
        "delta near the size of an ordinary error.",
    ),
    Recommendation(
        "quantile_regression", ("relu", "elu"), ("linear",), "quantile_loss",
        f"{_REGRESSOR} The output learns the quantile that you ask for, so 0.05 and 0.95 give an "
        "interval.",
    ),
    Recommendation(
        "counts", ("relu", "elu"), ("exponential",), "poisson_loss",
        f"{_REGRESSOR} The exponential turns a score into a rate. Give poisson_loss the raw "
        "scores: it applies the exponential itself.",
    ),
    Recommendation(
        "recurrent", ("tanh", "sigmoid"), ("softmax", "linear"), "cross_entropy",
        "Use tanh for the state, which it keeps bounded and centred over many steps, and sigmoid "
        "for the gates, which must lie between 0 and 1. To predict numbers rather than classes, "
        "take the linear output with squared_error.",
    ),
    Recommendation(
        "transformer", ("gelu", "swish"), ("softmax",), "cross_entropy",
        "Feed-forward blocks use GELU, or swish as a gate: gated(gate, value, 'swish'), known as "
        f"SwiGLU. Both are smooth and keep a slope for small negative inputs. {_ONE_CLASS}",
    ),
)  # fmt: skip

# What else people call each task, or the models that they use for it.
_OTHER_NAMES = {
    "image": ("images", "image_classification", "vision", "computer_vision", "cnn", "convnet",
        "convolutional", "resnet"),
    "multiclass": ("classification", "classifier", "multiclass_classification", "categorical"),
    "binary": ("binary_classification", "binary_classifier", "logistic_regression"),
    "multilabel": ("multilabel_classification", "tagging"),
    "regression": ("regressor",),
    "nonnegative_regression": ("nonnegative", "positive_regression"),
    "robust_regression": ("robust", "outliers"),
    "quantile_regression": ("quantile", "quantiles"),
    "counts": ("count", "count_regression", "poisson", "poisson_regression"),
    "recurrent": ("rnn", "lstm", "gru"),
    "transformer": ("transformers", "attention", "language_model", "llm", "nlp", "gpt", "bert",
        "vit"),
}  # fmt: skip
# These networks serve any task.
_NOT_TASKS = ("mlp", "dense", "feedforward", "fullyconnected", "tabular")


def recommend(task: str) -> Recommendation:
    """Return the usual hidden activations, output unit and loss for a task, with the reason.

    The tasks are "image", "multiclass", "binary", "multilabel", "regression",
    "nonnegative_regression", "robust_regression", "quantile_regression", "counts", "recurrent" and
    "transformer". Common names for them work too, such as "classification", "cnn" and "lstm".

    >>> recommend("binary").loss
    'logistic_loss'
    """
    tasks = [advice.task for advice in _ADVICE]
    choices = f"Choose one of {', '.join(map(repr, tasks))}."
    if not isinstance(task, str):
        raise TypeError(f"task must be a string, not {type(task).__name__}. {choices}")
    if plain(task) in _NOT_TASKS:
        raise ValueError(f"for {task!r}, the advice depends on what it predicts. {choices}")
    known = {spelling: each for each in tasks for spelling in (each, *_OTHER_NAMES[each])}
    for spelling, each in known.items():
        if plain(spelling) == plain(task):
            return _ADVICE[tasks.index(each)]
    raise ValueError(f"unknown task {task!r}.{suggestion(task, known)} {choices}")
