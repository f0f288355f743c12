"""Writes the scalar math as LLVM functions, which inline into a user's loop and vectorise there.

Each operation becomes the one instruction that C makes of it, so the results are the kernels'.
Whatever is not understood is an error.
"""

import ast
import math
from typing import NoReturn

from llvmlite import ir

from .source import Definition, TranslationError, find

FLOAT, DOUBLE, BOOL = ir.FloatType(), ir.DoubleType(), ir.IntType(1)
_REALS = (FLOAT, DOUBLE)
# A union is held as its bits.
_TYPES = {"float": FLOAT, "double": DOUBLE, "bint": BOOL}
_TYPES |= {"FloatBits": ir.IntType(32), "DoubleBits": ir.IntType(64)}
_CONSTANTS = {"INFINITY": FLOAT(math.inf), "NAN": FLOAT(math.nan), "UNSEEN_ZERO": FLOAT(0.0)}
_LIBM = {
    name + suffix: (f"llvm.{name}", real)
    for name in ("copysign", "fabs", "fma", "sqrt")
    for suffix, real in (("f", FLOAT), ("", DOUBLE))
}
_ON_REALS = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}
_ON_BITS = {ast.BitAnd: "and_", ast.BitOr: "or_", ast.LShift: "shl", ast.RShift: "lshr"}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "=="}


def translate(module: ir.Module, definition: Definition, real: ir.Type, fma: bool) -> ir.Function:
    """The function in `module`, with `real` for `floating`. `fma` says if the CPU has it."""
    name = f"{definition.module}.{definition.name}.{real}"
    return module.globals.get(name) or _Translator(module, name, definition, real, fma).function


class _Translator:
    def __init__(
        self, module: ir.Module, name: str, definition: Definition, real: ir.Type, fma: bool
    ) -> None:
        self.definition, self.real, self.fma = definition, real, fma
        parameters = map(self.type, definition.parameters.values())
        signature = ir.FunctionType(self.type(definition.returns), list(parameters))
        self.function = ir.Function(module, signature, name)
        self.function.linkage = "internal"
        self.function.attributes.add("alwaysinline")
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        self.slots = {
            variable: self.builder.alloca(self.type(kind))
            for variable, kind in (definition.parameters | definition.variables).items()
        }
        for parameter, value in zip(definition.parameters, self.function.args, strict=True):
            self.builder.store(value, self.slots[parameter])
        self.run(definition.body)
        if not self.builder.block.is_terminated:
            self.refuse("a body that does not end in a return")

    def refuse(self, what: ast.AST | str) -> NoReturn:
        text = what if isinstance(what, str) else f"`{ast.unparse(what)}`"
        where = f"{self.definition.module}.{self.definition.name}"
        raise TranslationError(f"{where}, for {self.real}: cannot translate {text}")

    def type(self, name: str) -> ir.Type:
        return self.real if name == "floating" else _TYPES.get(name) or self.refuse(name)

    def run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if not self.builder.block.is_terminated:
                self.execute(statement)

    def execute(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Pass():
                pass
            case ast.Return(ast.expr() as result):
                self.builder.ret(self.value_as(result, self.function.ftype.return_type))
            case ast.Assign([ast.Name(name) | ast.Attribute(ast.Name(name)) as target], value):
                kind = self.value(target).type
                slot = self.slots.get(name) or self.refuse(target)
                held = self.builder.load(slot).type  # Older llvmlite has no allocated_type.
                self.builder.store(self.builder.bitcast(self.value_as(value, kind), held), slot)
            case ast.AugAssign(target, operator, value):
                self.execute(ast.Assign([target], ast.BinOp(target, operator, value)))
            case ast.If(test, body, otherwise):
                self.branch(self.value_as(test, BOOL), body, otherwise)
            case _:
                self.refuse(statement)

    def branch(self, test: ir.Value, body: list[ast.stmt], otherwise: list[ast.stmt]) -> None:
        if isinstance(test, ir.Constant):  # The other side need not make sense for this type.
            self.run(body if test.constant else otherwise)
            return
        returns = []
        with self.builder.if_else(test) as sides:
            for side, statements in zip(sides, (body, otherwise), strict=True):
                with side:
                    self.run(statements)
                    returns.append(self.builder.block.is_terminated)
        if all(returns):
            self.builder.unreachable()

    def value_as(self, node: ast.expr, kind: ir.Type) -> ir.Value:
        if isinstance(node, ast.Constant) and type(node.value) is int and kind not in _REALS:
            return kind(node.value)
        return self.converted(node, self.value(node), kind)

    def converted(self, node: ast.expr, value: ir.Value, kind: ir.Type) -> ir.Value:
        if value.type == kind:
            return value
        if value.type not in _REALS or kind not in _REALS:
            self.refuse(node)
        return (self.builder.fpext if kind == DOUBLE else self.builder.fptrunc)(value, kind)

    def alike(self, node: ast.expr, *values: ir.Value) -> tuple[ir.Value, ...]:
        if any(value.type != values[0].type for value in values):
            self.refuse(f"`{ast.unparse(node)}`, which mixes types")
        return values

    def value(self, node: ast.expr) -> ir.Value:
        builder = self.builder
        match node:
            case ast.Constant(int() | float() as number):
                return DOUBLE(float(number))
            case ast.Name(name) if name in self.slots:
                return builder.load(self.slots[name])
            case ast.Name(name) if name in _CONSTANTS:
                return _CONSTANTS[name]
            case ast.Name("HAS_FMA"):
                return BOOL(self.fma)
            case ast.Attribute(union, "bits"):
                return self.value(union)
            case ast.Attribute(union, "value"):
                bits = self.value(union)
                return builder.bitcast(bits, FLOAT if bits.type.width == 32 else DOUBLE)
            case ast.UnaryOp(ast.USub(), operand):
                return builder.fneg(self.value(operand))
            case ast.BinOp(ast.Name(kind), ast.Pow(), operand):
                return self.value_as(operand, self.type(kind))
            case ast.BinOp(left, operator, right) if type(operator) in _ON_REALS:
                operands = self.alike(node, self.value(left), self.value(right))
                if operands[0].type in _REALS:
                    return getattr(builder, _ON_REALS[type(operator)])(*operands)
            case ast.BinOp(left, operator, right) if type(operator) in _ON_BITS:
                bits = self.value(left)
                if bits.type not in _REALS:
                    operation = getattr(builder, _ON_BITS[type(operator)])
                    return operation(bits, self.value_as(right, bits.type))
            case ast.Compare(ast.Name("floating"), [ast.Is()], [ast.Name(kind)]):
                return BOOL(self.real == self.type(kind))
            case ast.Compare(left, [relation], [right]):
                sides = self.value_as(left, DOUBLE), self.value_as(right, DOUBLE)  # This is exact.
                if isinstance(relation, ast.NotEq):
                    return builder.fcmp_unordered("!=", *sides)
                if type(relation) in _COMPARISONS:
                    return builder.fcmp_ordered(_COMPARISONS[type(relation)], *sides)
            case (
                ast.IfExp(test, chosen, otherwise)
                | ast.Call(ast.Name("choose"), [test, chosen, otherwise], [])  # A select, for C.
            ):
                sides = self.alike(node, self.value(chosen), self.value(otherwise))
                return builder.select(self.value_as(test, BOOL), *sides)
            case ast.Call(ast.Name(name), arguments, []):
                values = [self.value(argument) for argument in arguments]
                function = self.callee(node, name, values)
                typed = zip(values, function.ftype.args, strict=True)
                return builder.call(function, [self.converted(node, *pair) for pair in typed])
        self.refuse(node)

    def callee(self, node: ast.expr, name: str, arguments: list[ir.Value]) -> ir.Function:
        module = self.function.module
        if name in _LIBM:
            intrinsic, real = _LIBM[name]
            signature = ir.FunctionType(real, [real] * len(arguments))
            return module.declare_intrinsic(intrinsic, [real], signature)
        definition = find(self.definition.module, name)
        kinds = zip(arguments, definition.parameters.values(), strict=True)
        fused = self.alike(node, *(argument for argument, kind in kinds if kind == "floating"))
        return translate(module, definition, fused[0].type if fused else DOUBLE, self.fma)
