"""Writes the math as LLVM functions, which inline into a user's loop and vectorise there.

Each operation becomes the one instruction that C makes of it, so the results are cyact.scalar's.
Whatever is not understood is an error.
"""

import ast
from typing import NoReturn

from llvmlite import ir

from . import primitives
from .primitives import BOOL, DOUBLE, FLOAT
from .source import Definition, TranslationError, find

_REALS = (FLOAT, DOUBLE)
_TYPES = {"float": FLOAT, "real32": FLOAT, "double": DOUBLE, "bint": BOOL, "mask": BOOL}
_ARITHMETIC = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}
_LOGIC = {ast.BitAnd: "and_", ast.And: "and_", ast.BitOr: "or_", ast.Or: "or_"}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "=="}


def translate(module: ir.Module, definition: Definition, real: ir.Type, fma: bool) -> ir.Function:
    """The function in `module`, with this type for `real`. `fma` says if the CPU has it."""
    name = f"{definition.module}.{definition.name}.{real}"
    return module.globals.get(name) or _Translator(module, name, definition, real, fma).function


class _Translator:
    def __init__(
        self, module: ir.Module, name: str, definition: Definition, real: ir.Type, fma: bool
    ) -> None:
        self.definition, self.real, self.fma = definition, real, fma
        self.constants, self.primitives = primitives.constants(fma), primitives.functions(fma)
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
        return self.real if name == "real" else _TYPES.get(name) or self.refuse(name)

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
            case ast.Assign([ast.Name(name) as target], value) if name in self.slots:
                self.builder.store(self.value_as(value, self.value(target).type), self.slots[name])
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
        return self.converted(node, self.value(node), kind)

    def converted(self, node: ast.expr, value: ir.Value, kind: ir.Type) -> ir.Value:
        if value.type == kind:
            return value
        if value.type not in _REALS or kind not in _REALS:
            self.refuse(node)
        return primitives.converted(self.builder, value, kind)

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
            case ast.Name(name) if name in self.constants:
                return self.constants[name]
            case ast.UnaryOp(ast.USub(), operand):
                return builder.fneg(self.value(operand))
            case ast.BinOp(ast.Name(kind), ast.Pow(), operand):
                return self.value_as(operand, self.type(kind))
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                operands = self.alike(node, self.value(left), self.value(right))
                if operands[0].type in _REALS:
                    return getattr(builder, _ARITHMETIC[type(operator)])(*operands)
            case ast.BinOp(left, logic, right) | ast.BoolOp(logic, [left, right]) if (
                type(logic) in _LOGIC
            ):
                first, operation = self.value_as(left, BOOL), _LOGIC[type(logic)]
                if operation == "and_" and first == BOOL(False):
                    return first
                return getattr(builder, operation)(first, self.value_as(right, BOOL))
            case ast.Compare(ast.Name("real"), [ast.Is()], [ast.Name(kind)]):
                return BOOL(self.real == self.type(kind))
            case ast.Compare(left, [relation], [right]) if type(relation) in _COMPARISONS:
                a, b = self.value_as(left, DOUBLE), self.value_as(right, DOUBLE)
                if isinstance(relation, ast.Eq) and all(isinstance(x, ir.Constant) for x in (a, b)):
                    return BOOL(a.constant == b.constant)
                return builder.fcmp_ordered(_COMPARISONS[type(relation)], a, b)
            case ast.IfExp(test, chosen, otherwise):
                condition = self.value_as(test, BOOL)
                if isinstance(condition, ir.Constant):
                    return self.value(chosen if condition.constant else otherwise)
                sides = self.alike(node, self.value(chosen), self.value(otherwise))
                return builder.select(condition, *sides)
            case ast.Call(ast.Name(name), arguments, []):
                return self.call(node, name, [self.value(argument) for argument in arguments])
        self.refuse(node)

    def call(self, node: ast.expr, name: str, arguments: list[ir.Value]) -> ir.Value:
        if name in self.primitives:
            if name not in primitives.TAKE_DOUBLES:
                self.alike(node, *(each for each in arguments if each.type != BOOL))
            return self.primitives[name](self.builder, *arguments)
        definition = find(self.definition.module, name)
        kinds = zip(arguments, definition.parameters.values(), strict=True)
        fused = self.alike(node, *(argument for argument, kind in kinds if kind == "real"))
        real = fused[0].type if fused else DOUBLE
        function = translate(self.function.module, definition, real, self.fma)
        typed = zip(arguments, function.ftype.args, strict=True)
        return self.builder.call(function, [self.converted(node, *pair) for pair in typed])
