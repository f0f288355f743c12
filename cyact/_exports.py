"""The losses and row operations of cyact.kernels. The build renders them from these lists."""

from typing import NamedTuple


class Export(NamedTuple):
    """A function, the inner loops that it runs, and its arrays."""

    name: str
    loops: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    @property
    def is_loss(self) -> bool:
        """Whether it returns the summed loss."""
        return self.inputs[0] == "scores" and "hessian" not in self.outputs


_LOSS_OUTPUTS = {
    "": (),
    "_and_gradient": ("gradient",),
    "_gradient_and_hessian": ("gradient", "hessian"),
}

ELEMENT_LOSSES = [
    Export(loss + suffix, loss + suffix, ("scores", "target"), outputs)
    for loss in ("squared_error", "logistic_loss")
    for suffix, outputs in _LOSS_OUTPUTS.items()
]

ROW_EXPORTS = [
    Export("softmax", "softmax", ("x",), ("out",)),
    Export("log_softmax", "log_softmax", ("x",), ("out",)),
    Export("logsumexp", "log_softmax", ("x",), ("totals",)),
    Export("softmax_backward", "softmax_backward", ("y", "grad"), ("out",)),
    Export("log_softmax_backward", "log_softmax_backward", ("y", "grad"), ("out",)),
] + [
    Export("cross_entropy" + suffix, "cross_entropy_of_labels", ("scores", "labels"), outputs)
    for suffix, outputs in _LOSS_OUTPUTS.items()
]
