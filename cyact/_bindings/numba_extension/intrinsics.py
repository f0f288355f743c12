"""What the compiled functions are made of: the inlined math, and calls to from_numba.pyx."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import box, intrinsic, models, register_model
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype

from .source import find
from .translation import translate

WORD, POINTER, STATUS = cgutils.intp_t, cgutils.voidptr_t, ir.IntType(32)


class Message(types.Opaque):
    """A reference to a Python string, which compiled code can only raise."""


MESSAGE = Message("cyact.Message")
register_model(Message)(models.OpaqueModel)
box(Message)(lambda kind, reference, context: reference)


def symbol_of(name: str) -> str:
    """What compiled code calls a public function. Unlike an address, this can be cached."""
    return f"cyact_function_{name}"


def scalar_math(name: str) -> Any:
    """The function of cyact.scalar, taking a tuple of its arguments."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        triple, _, features = context.codegen().magic_tuple()
        fma = triple.startswith(("aarch64", "arm64")) or "+fma" in features.split(",")
        values = cgutils.unpack_tuple(builder, arguments[0])
        function = translate(
            builder.module, find("cyact._math.activations", name), values[0].type, fma
        )
        return builder.call(function, values)

    return intrinsic(lambda typing, values: (values[0](values), generate))


class _Packer:
    """Lays out the structs of from_numba.pyx on the stack."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def pointer(self, value: ir.Value) -> ir.Value:
        return self.builder.bitcast(cgutils.alloca_once_value(self.builder, value), POINTER)

    def struct(self, *fields: ir.Value) -> ir.Value:
        return self.pointer(cgutils.make_anonymous_struct(self.builder, fields))

    def numbers(self, kind: Any, value: ir.Value, item: Any) -> ir.Value:
        items = zip(cgutils.unpack_tuple(self.builder, value, len(kind)), kind, strict=True)
        return self.struct(*(self.context.cast(self.builder, *pair, item) for pair in items))

    def view(self, kind: Any, value: ir.Value) -> ir.Value:
        if kind == types.none:
            return POINTER(None)
        if not isinstance(kind, types.Array):
            data = self.pointer(self.context.get_value_as_data(self.builder, kind, value))
            number = as_dtype(types.unliteral(kind)).num
            return self.struct(data, WORD(number), WORD(0), POINTER(None), POINTER(None))
        array = self.context.make_array(kind)(self.context, self.builder, value)
        shape, strides = self.pointer(array.shape), self.pointer(array.strides)
        number = as_dtype(kind.dtype).num
        return self.struct(array.data, WORD(number), WORD(kind.ndim), shape, strides)

    def call(self, name: str, real: Any, kinds: Any, packed: ir.Value) -> ir.Value:
        arguments = list(zip(kinds, cgutils.unpack_tuple(self.builder, packed), strict=True))
        *arrays, parameters, (axes_kind, axes), (_, flags) = arguments
        all_axes = axes_kind == types.none
        return self.struct(
            self.context.get_c_value(self.builder, ir.IntType(8), symbol_of(name)),
            WORD(int(real == types.float64)),
            *(self.view(*array) for array in arrays),
            self.numbers(*parameters, types.float64),
            POINTER(None) if all_axes else self.numbers(axes_kind, axes, types.intp),
            WORD(0 if all_axes else len(axes_kind)),
            *(self.builder.zext(flag, WORD) for flag in cgutils.unpack_tuple(self.builder, flags)),
        )

    def extras(self, kinds: Any, packed: ir.Value) -> ir.Value:
        arrays = zip(kinds, cgutils.unpack_tuple(self.builder, packed), strict=True)
        return self.struct(*(self.view(*array) for array in arrays))

    def invoke(self, symbol: str, returns: ir.Type, *pointers: ir.Value) -> ir.Value:
        signature = ir.FunctionType(returns, [POINTER] * len(pointers))
        function = cgutils.get_or_insert_function(self.builder.module, signature, symbol)
        return self.builder.call(function, [self.builder.bitcast(p, POINTER) for p in pointers])


def cached_vector(real: Any) -> Any:
    """Returns a vector of some length, in memory that returns to cyact's cache."""
    kind, itemsize = types.Array(real, 1, "C"), WORD(real.bitwidth // 8)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        allocate = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(POINTER, [POINTER, WORD]), "cyact_allocate"
        )
        size = builder.mul(arguments[0], itemsize)
        meminfo = builder.call(allocate, [context.nrt.get_nrt_api(builder), size])
        cgutils.guard_memory_error(context, builder, meminfo, "cannot allocate a result")
        vector = context.make_array(kind)(context, builder)
        data = builder.bitcast(context.nrt.meminfo_data(builder, meminfo), vector.data.type)
        populate_array(vector, data, list(arguments), [itemsize], itemsize, meminfo)
        return vector._getvalue()

    return intrinsic(lambda typing, length: (kind(types.intp), generate))


# These two take a call as (x, grad, where, out, parameters, axes, the flags that end a Call).


def runner(name: str, real: Any) -> Any:
    """Makes a call, with its Extras or None. Returns its status and the error's message."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        packer = _Packer(context, builder)
        call = packer.call(name, real, signature.args[0], arguments[0])
        message = cgutils.alloca_once_value(builder, POINTER(None))
        if signature.args[1] == types.none:
            status = packer.invoke("cyact_run", STATUS, call, message)
        else:
            extras = packer.extras(signature.args[1], arguments[1])
            status = packer.invoke("cyact_run_with", STATUS, call, message, extras)
        return context.make_tuple(builder, signature.return_type, [status, builder.load(message)])

    returned = types.Tuple([types.int32, MESSAGE])
    return intrinsic(lambda typing, call, extras: (returned(call, extras), generate))


def shaper(symbol: str, name: str, real: Any, ndim: int) -> Any:
    """Returns a shape: that of a reduction's result, or of a row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        packer = _Packer(context, builder)
        call = packer.call(name, real, signature.args[0], arguments[0])
        shape = cgutils.alloca_once_value(builder, ir.ArrayType(WORD, ndim)(None))
        packer.invoke(symbol, ir.VoidType(), call, shape)
        return builder.load(shape)

    return intrinsic(lambda typing, call: (types.UniTuple(types.intp, ndim)(call), generate))
