"""How an operation looks from Cython."""

from typing import NamedTuple

from .losses import LOSS, LOSSES
from .terms import AXIS, Content, Operand, OperationSpec, Option, Parameter, Result


class Export(NamedTuple):
    """An operation as cyact.kernels offers it: C functions of contiguous arrays."""

    name: str
    kernel: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    by_rows: bool  # It takes matrices, not vectors.
    per_row: tuple[str, ...]  # The arrays that have one value for each row.
    labels: tuple[str, ...]  # Those of them that hold int64.
    per_column: tuple[str, ...]  # The arrays that have one value for each column.
    options: tuple[Option, ...]  # They follow the parameters.
    is_loss: bool  # It returns the summed loss.
    target: Content  # What its last input holds.
    specialised: Parameter | None  # Its kernel is for this one's default. Others need the general.


def output_name(result: Result) -> str:
    return f"for_{result.of}" if result.of else result.name


def export_of(operation: OperationSpec) -> Export:
    operands = [each for each in operation.exported if isinstance(each, Operand)]
    outputs = [each for each in operation.results if each != LOSS]
    labels = tuple("labels" for each in operands if each.relation == "labels")
    columns = tuple(each.name for each in operands if each.relation == "along_axis")
    summed = {*columns, *(each.of for each in outputs if each.shape == "row")}
    specialised = [loss.specialised for loss in LOSSES if loss.name == operation.stem]
    return Export(
        operation.name,
        operation.kernel,
        inputs=tuple("labels" if each.relation == "labels" else each.name for each in operands),
        outputs=tuple(map(output_name, outputs)),
        parameters=tuple(each for each in operation.exported if isinstance(each, Parameter)),
        by_rows=operation.kind == "rows" or AXIS in operation.arguments,
        per_row=labels + tuple(each.name for each in outputs if each.shape == "per_row"),
        labels=labels,
        per_column=columns + tuple(output_name(each) for each in outputs if each.of in summed),
        options=tuple(each for each in operation.exported if isinstance(each, Option)),
        is_loss=LOSS in operation.results,
        target=operands[-1].holds,
        specialised=next((each for each in operation.parameters if each in specialised), None),
    )
