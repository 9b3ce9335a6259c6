"""Arithmetic over tags, such as `FI101 / FI102` or `FI102 > 5 and TI101 > 60`.

Python's parser reads the text, and only the operations listed here are ever carried out.
A tag that is not a plain word goes in quotes: `"Col1.FI-101" * 2`.
"""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

MAX_LENGTH = 500
FUNCTIONS = {"abs": 1, "exp": 1, "log": 1, "log10": 1, "sqrt": 1, "min": 2, "max": 2}

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Not: lambda a: a == 0,
    ast.And: lambda a, b: (a != 0) & (b != 0),
    ast.Or: lambda a, b: (a != 0) | (b != 0),
}

Functions = Mapping[str, Callable[..., Any]]
_Term = Callable[[Mapping[str, Any], Functions], Any]


class Formula:
    """A checked formula. Call it with the values of its `tags`, as numbers or arrays."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"a formula may have at most {MAX_LENGTH} characters")
        try:
            tree = ast.parse(text.strip(), mode="eval")
        except SyntaxError as error:
            hint = "; to compare, write ==" if " = " in text else ""
            raise ValueError(f"{text!r} is not a formula: {error.msg}{hint}") from None
        self.text = ast.unparse(tree)
        self.tags: list[str] = []
        self._term = self._compile(tree.body)
        if not self.tags:
            raise ValueError(f"the formula {text!r} names no tag")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __call__(self, values: Mapping[str, Any], functions: Functions) -> Any:
        """`functions` supplies FUNCTIONS, and "number" to give each result its numeric type."""
        return self._term(values, functions)

    def _compile(self, node: ast.expr) -> _Term:
        match node:
            case ast.Name(id=tag) | ast.Constant(value=str(tag)):
                if tag not in self.tags:
                    self.tags.append(tag)
                return lambda values, _: values[tag]
            case ast.Constant(value=int(number) | float(number)):
                return lambda _, functions: functions["number"](number)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if FUNCTIONS.get(
                name
            ) == len(arguments):
                terms = [self._compile(argument) for argument in arguments]
                return lambda v, f: f[name](*(term(v, f) for term in terms))
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                inner = self._compile(operand)
                return lambda v, f: f["number"](_OPERATORS[type(op)](inner(v, f)))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return self._fold(op, [left, right])
            case ast.BoolOp(op=op, values=operands):
                return self._fold(op, operands)
            case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in _OPERATORS:
                return self._fold(op, [left, right])
        raise ValueError(
            f"{ast.unparse(node)!r} is not allowed in a formula; use tags, numbers, + - * / **, "
            f"single comparisons, and, or, not, and {', '.join(FUNCTIONS)}"
        )

    def _fold(self, op: ast.AST, operands: list[ast.expr]) -> _Term:
        terms = [self._compile(operand) for operand in operands]
        return lambda v, f: f["number"](reduce(_OPERATORS[type(op)], (t(v, f) for t in terms)))
