"""The entry point of each declared loss."""

from cyact._calls.element_loss import ElementLossKind
from cyact._calls.row_loss import CrossEntropyKind, DivergenceKind
from cyact._spec import LOSSES

_CLASSES = {
    "elementwise": ElementLossKind,
    "cross_entropy": CrossEntropyKind,
    "divergence": DivergenceKind,
}
KINDS = {loss.name: _CLASSES[loss.kind](loss) for loss in LOSSES}
