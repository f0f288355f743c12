"""The primitives of cyact/_simd for one number, as LLVM instructions."""

import math
from collections.abc import Callable
from functools import partial

from llvmlite import ir
from llvmlite.ir import IRBuilder

FLOAT, DOUBLE, BOOL = ir.FloatType(), ir.DoubleType(), ir.IntType(1)


def converted(builder: IRBuilder, value: ir.Value, real: ir.Type) -> ir.Value:
    """A float or a double, as the other."""
    return (builder.fpext if real == DOUBLE else builder.fptrunc)(value, real)


def _intrinsic(name: str, builder: IRBuilder, *values: ir.Value) -> ir.Value:
    real = values[0].type
    signature = ir.FunctionType(real, [real] * len(values))
    return builder.call(builder.module.declare_intrinsic(f"llvm.{name}", [real], signature), values)


def _compare(relation: str, builder: IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return (builder.fcmp_unordered if relation == "!=" else builder.fcmp_ordered)(relation, a, b)


def _extreme(relation: str, builder: IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(relation, a, b), a, b)


def _integer(like: ir.Value) -> ir.IntType:
    return ir.IntType(32 if like.type == FLOAT else 64)


def _on_bits(operation: str, builder: IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    bits = [builder.bitcast(each, _integer(a)) for each in (a, b)]
    return builder.bitcast(getattr(builder, operation)(*bits), a.type)


def _bit_pattern(builder: IRBuilder, like: ir.Value, literal: ir.Constant) -> ir.Value:
    return builder.bitcast(_integer(like)(int(literal.constant)), like.type)


def _shift(operation: str, builder: IRBuilder, x: ir.Value, count: ir.Constant) -> ir.Value:
    return _on_bits(operation, builder, x, _bit_pattern(builder, x, count))


# These take a double beside their numbers of either type.
TAKE_DOUBLES = {"constant", "bit_pattern", "shift_left", "shift_right"}


def constants(fma: bool) -> dict[str, ir.Constant]:
    """By name. `fma` says if the CPU has it."""
    return {
        "INFINITY": DOUBLE(math.inf),
        "NAN": DOUBLE(math.nan),
        "HAS_FMA": BOOL(fma),
        "TABLE_BYTES": DOUBLE(0),
    }


def functions(fma: bool) -> dict[str, Callable[..., ir.Value]]:
    """By name. Each takes a builder, and then its arguments."""

    def unfused(builder: IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
        return builder.fadd(builder.fmul(a, b), c)

    return {
        "constant": lambda builder, like, value: converted(builder, value, like.type),
        "mul_add": partial(_intrinsic, "fma") if fma else unfused,
        "sqrt": partial(_intrinsic, "sqrt"),
        "number_sqrt": partial(_intrinsic, "sqrt"),
        "absolute": partial(_intrinsic, "fabs"),
        "copysign": partial(_intrinsic, "copysign"),
        "maximum": partial(_extreme, ">"),
        "minimum": partial(_extreme, "<"),
        "flushed": lambda builder, x: x,
        "pinned": lambda builder, x: x,
        "less": partial(_compare, "<"),
        "less_equal": partial(_compare, "<="),
        "equal": partial(_compare, "=="),
        "not_equal": partial(_compare, "!="),
        "select": IRBuilder.select,
        "zero_unless": lambda builder, condition, x: builder.select(condition, x, x.type(0)),
        "zero_where": lambda builder, condition, x: builder.select(condition, x.type(0), x),
        "bit_pattern": _bit_pattern,
        "and_bits": partial(_on_bits, "and_"),
        "or_bits": partial(_on_bits, "or_"),
        "xor_bits": partial(_on_bits, "xor"),
        "add_bits": partial(_on_bits, "add"),
        "shift_left": partial(_shift, "shl"),
        "shift_right": partial(_shift, "lshr"),
    }
