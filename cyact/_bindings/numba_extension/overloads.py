"""Writes the function that Numba compiles for a call, given the types of its arguments."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types

from cyact._bindings.from_numba import MIN_CACHED
from cyact._engine.validator import parameter_range
from cyact._spec import SEED, WHERE, OperationSpec

from . import intrinsics
from .arguments import check, is_array, ndim_of, working_type

# With constant parameters the test folds away. With others, LLVM moves it out of the loop.
_CHECK = """
    if not ({valid}):
        result = real(0)
        raise ValueError(run({call}, None)[1])"""
_ON_SCALARS = """
    return scalar_math(({inputs}, {parameters}))"""
_NEW_RESULT = (
    "np.empty_like({x}, real) if {x}.size < {large} else vector({x}.size).reshape({x}{T}.shape){T}"
)
_ON_ARRAYS = """
    result, sums = {result}, ({sums})
    status, message = run({call}, {extras})
    if status == 1:
        raise ValueError(message)
    if status == 2:
        raise AxisError(message)
    if status:
        raise MemoryError
    return {returned}"""


class Overload(NamedTuple):
    """A public function that compiled code can call."""

    public: Callable[..., Any]
    operation: OperationSpec

    @property
    def by_rows(self) -> bool:
        return self.operation.kind == "rows"

    @property
    def extras(self) -> tuple[str, ...]:
        """The arguments that go in the Extras of from_numba.pyx."""
        operands = [each for each in self.operation.operands if each.holds == "parameters"]
        parameters = [each for each in self.operation.parameters if each.per_row]
        seeds = [SEED.name] if SEED in self.operation.arguments else []
        return (*(each.name for each in operands), *(each.name for each in parameters), *seeds)

    def implement(self, given: dict[str, Any]) -> Callable[..., Any]:
        """The function to compile. `given` has the type of each argument that was passed."""
        operation, name = self.operation, self.operation.name
        check(operation, given)
        kinds = [given[each] for each in operation.required]
        real = working_type(kinds)
        inputs = [each if is_array(given[each]) else f"real({each})" for each in operation.required]
        parameters = "".join(
            "1.0, " if is_array(given.get(each.name)) else f"np.float64({each.name}), "
            for each in operation.parameters
        )
        valid, axes, ndim = self._validity(given, real), self._axes(given), self._result_ndim(given)
        has_out = is_array(given.get("out"))
        # Numba's cache imports the module that __name__ gives, so that has to outlive upgrades.
        scope: dict[str, Any] = {"__name__": "cyact", "np": np, "real": real}
        scope |= {"run": intrinsics.runner(name, real), "AxisError": np.exceptions.AxisError}
        scope["inf"] = np.inf

        def call(out: str) -> str:
            x, grad, *_ = *inputs, "None"
            where = "where" if WHERE in operation.arguments else "None"
            keepdims = "keepdims" if operation.reduces_rows else "False"
            flags = f"bool({valid or True}), bool({keepdims}), bool({not has_out})"
            return f"({x}, {grad}, {where}, {out}, ({parameters}), {axes}, ({flags}))"

        if has_out:
            result = "out"
        elif operation.reduces_rows:
            scope["shape_of"] = intrinsics.shaper("cyact_reduced_shape", name, real, ndim)
            result = f"np.empty(shape_of({call('None')}), real)"
        elif ndim:
            scope["vector"] = intrinsics.cached_vector(real)
            result = _NEW_RESULT.format(
                x=operation.required[0],
                large=MIN_CACHED * 8 // real.bitwidth,
                T=".T" * (kinds[0].layout == "F"),
            )
        else:
            result = "np.empty((), real)"

        if operation.kind != "elementwise" or has_out or any(map(is_array, kinds)):
            count, row_ndim = len(operation.results) - 1, self._row_ndim(given)
            scope["row_shape"] = intrinsics.shaper("cyact_row_shape", name, real, row_ndim)
            returned = ["result" if has_out or ndim else "result[()]"]
            returned += [f"sums[{k}]" + "[()]" * (not row_ndim) for k in range(count)]
            body = _ON_ARRAYS.format(
                result=result,
                sums=f"np.zeros(row_shape({call('None')}), real), " * count,
                call=call("result"),
                extras=self._packed_extras(given, count),
                returned=", ".join(returned),
            )
        else:
            scope["scalar_math"] = intrinsics.scalar_math(name)
            body = _CHECK.format(valid=valid, call=call("result")) if valid else ""
            body += _ON_SCALARS.format(inputs=", ".join(inputs), parameters=parameters)
        exec(f"def {name}({self._header()}):{body}", scope)
        return scope[name]

    def _packed_extras(self, given: dict[str, Any], sums: int) -> str:
        numbers = {
            each.name for each in self.operation.parameters if not is_array(given.get(each.name))
        }
        operands = [name if name in given.keys() - numbers else "None" for name in self.extras]
        if SEED.name in given:
            operands = [f"np.{'int64' if given[SEED.name].signed else 'uint64'}({SEED.name})"]
        fields = [*operands, "None", "None"][:2] + [
            f"sums[{k}]" if k < sums else "None" for k in (0, 1)
        ]
        return "None" if set(fields) == {"None"} else f"({', '.join(fields)})"

    def _header(self) -> str:
        # Numba mishandles keyword-only parameters. The call was matched to the true signature.
        return ", ".join(
            each.name if each.default is each.empty else f"{each.name}={each.default!r}"
            for each in inspect.signature(self.public).parameters.values()
        )

    def _validity(self, given: dict[str, Any], real: Any) -> str:
        """The validator's test of the parameters, inline. Nothing if all have their defaults."""
        parameters = [
            each for each in self.operation.parameters if not is_array(given.get(each.name))
        ]
        if not any(each.name in given for each in parameters):
            return ""
        tests = []
        for k, each in enumerate(parameters):
            low, high, unrounded = parameter_range(each.domain, real == types.float32)
            start = f"real({parameters[k - 1].name})" if each.domain == "ordered" else low
            used = each.name if unrounded else f"real({each.name})"
            tests.append(f"{start} <= {used} <= {high}")
        return " and ".join(tests)

    def _axes(self, given: dict[str, Any]) -> str:
        if not self.by_rows:
            return "None"
        return "(axis,)" if isinstance(given.get("axis", types.intp), types.Integer) else "axis"

    def _row_ndim(self, given: dict[str, Any]) -> int:
        ndim, axis = ndim_of(given[self.operation.required[0]]), given.get("axis", types.intp)
        if axis == types.none:
            return ndim
        return min(len(axis) if isinstance(axis, types.BaseTuple) else 1, ndim)

    def _result_ndim(self, given: dict[str, Any]) -> int:
        ndim = ndim_of(given[self.operation.required[0]])
        keepdims = "keepdims" in given and given["keepdims"].literal_value
        return ndim - self._row_ndim(given) * (self.operation.reduces_rows and not keepdims)
