"""Every public array operation, declared once.

The wrappers, the Cython exports, Numba's overloads, the glue for other libraries' arrays, the
tests' catalogue and the benchmark's cells all follow from it. The build reads it too, so it
imports nothing from the rest of the package.
"""

from .activations import *
from .layers import *
from .losses import *
from .signatures import *
from .terms import *

OPERATIONS = {
    operation.name: operation
    for operation in (
        *map(activation_operation, all_forms()),
        *LAYER_OPERATIONS,
        *LOSS_OPERATIONS,
    )
}


def family(name: str) -> list[OperationSpec]:
    return [operation for operation in OPERATIONS.values() if operation.family == name]


def exports(*kinds: Kind) -> list[Export]:
    """Those of the operations of these kinds."""
    return [export_of(each) for each in OPERATIONS.values() if each.exported and each.kind in kinds]
