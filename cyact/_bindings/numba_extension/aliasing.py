"""Tells Numba that a call with `out=` returns that very array.

With parallel=True, Numba drops writes to an array that it believes nobody reads. Its own hook for
aliases sees only positional arguments, so the call is rewritten instead.
"""

from collections.abc import Callable, Collection
from typing import Any

from numba import types
from numba.core import ir
from numba.core.rewrites import Rewrite, register_rewrite


def register(functions: Collection[Callable[..., Any]]) -> None:
    """Make `y = f(x, out=out)` into `f(x, out=out); y = out`, for these functions."""

    @register_rewrite("after-inference")
    class ResultIsOut(Rewrite):
        def __init__(self, state: Any) -> None:
            self.discarded: set[str] = set()  # The targets of the calls that are done.

        def match(self, func_ir: Any, block: Any, typemap: Any, calltypes: Any) -> bool:
            self.block, self.typemap = block, typemap
            self.assignment = next(filter(self.returns_out, block.find_insts(ir.Assign)), None)
            return self.assignment is not None

        def returns_out(self, assignment: Any) -> bool:
            call = assignment.value
            if not isinstance(call, ir.Expr) or call.op != "call":
                return False
            callee, out = self.typemap[call.func.name], dict(call.kws).get("out")
            return (
                out is not None
                and isinstance(self.typemap[out.name], types.Array)
                and isinstance(callee, types.Function)
                and callee.typing_key in functions
                and assignment.target.name not in self.discarded
            )

        def apply(self) -> Any:
            assert self.assignment is not None
            call, target, place = self.assignment.value, self.assignment.target, self.assignment.loc
            out, unused = dict(call.kws)["out"], target.scope.redefine("$cyact_result", place)
            if isinstance(self.typemap[target.name], types.BaseTuple):
                return self.unpack(target, out)
            self.typemap[unused.name] = self.typemap[out.name]
            self.discarded.add(unused.name)
            self.assignment.target = unused
            self.block.insert_after(ir.Assign(out, target, place), self.assignment)
            return self.block

        def unpack(self, results: Any, out: Any) -> Any:
            """Of several results, `out` is the first."""
            self.discarded.add(results.name)
            names = {results.name}
            for assignment in self.block.find_insts(ir.Assign):
                value = assignment.value
                if isinstance(value, ir.Expr) and value.op in ("exhaust_iter", "static_getitem"):
                    if value.value.name in names and value.op == "exhaust_iter":
                        names.add(assignment.target.name)
                    elif value.value.name in names and value.index == 0:
                        assignment.value = out
            return self.block
