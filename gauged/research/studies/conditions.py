"""A spec's conditions, such as `t1 / t2 >= 10 and mediated >= 70%`, in exact fractions.

None stands for not evaluable, and spreads as in Kleene's logic: `false and None` is false, and
`true or None` is true. The text is parsed and never executed.
"""

import ast
import functools
import operator
import re
from collections.abc import Callable, Container, Iterable, Mapping
from fractions import Fraction
from itertools import pairwise

from gauged.research.stats.proportions import ratio

Numbers = Mapping[str, Fraction | None]
Truths = Mapping[str, bool | None]

_MAX_CHARS = 500
_MAX_DIGITS = 30
_NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"
_PERCENT = re.compile(rf"{_NUMBER}\s*%")
_COMPARISONS: dict[type, Callable[[Fraction, Fraction], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_ARITHMETIC: dict[type, Callable[[Fraction, Fraction], Fraction | None]] = {
    ast.Div: ratio,
    ast.Mult: operator.mul,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
}


class ConditionError(ValueError):
    pass


def holds(condition: str, numbers: Numbers, truths: Truths) -> bool | None:
    """Every part is looked at, so one call with every name unknown checks a condition."""
    return _truth(_parse(condition), numbers, truths)


def all_of(truths: Iterable[bool | None]) -> bool | None:
    found = set(truths)
    return False if False in found else None if None in found else True


def constant(text: str) -> Fraction:
    found = re.fullmatch(rf"\s*{_NUMBER}\s*(%?)\s*", text[:_MAX_CHARS])
    if not found:
        raise ConditionError(f'{text!r} is not a number such as "0.5" or "2.5%"')
    if len(found[1]) > _MAX_DIGITS:
        raise ConditionError(f"a number can have at most {_MAX_DIGITS} digits")
    return Fraction(found[1]) / (100 if found[2] else 1)


def names_in(condition: str) -> list[str]:
    found = [node for node in ast.walk(_parse(condition)) if isinstance(node, ast.Name)]
    found.sort(key=lambda node: node.col_offset)
    return list(dict.fromkeys(node.id for node in found))


def ratios_in(condition: str) -> list[tuple[str, str]]:
    """Each quotient of two names."""
    found = {}
    for node in ast.walk(_parse(condition)):
        match node:
            case ast.BinOp(ast.Name(above), ast.Div(), ast.Name(below)):
                found[node.col_offset] = above, below
    return list(dict.fromkeys(found[offset] for offset in sorted(found)))


@functools.cache
def _parse(condition: str) -> ast.expr:
    if len(condition) > _MAX_CHARS:
        raise ConditionError(f"it is longer than {_MAX_CHARS} characters")
    try:
        return ast.parse(_PERCENT.sub(r"(\1 / 100)", " ".join(condition.split())), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ConditionError(f'{condition!r} is not a condition such as "quiet >= 60%"') from None


def _truth(node: ast.expr, numbers: Numbers, truths: Truths) -> bool | None:
    match node:
        case ast.BoolOp(ast.And(), parts):
            return all_of(_truth(part, numbers, truths) for part in parts)
        case ast.BoolOp(ast.Or(), parts):
            return _not(all_of(_not(_truth(part, numbers, truths)) for part in parts))
        case ast.UnaryOp(ast.Not(), part):
            return _not(_truth(part, numbers, truths))
        case ast.Name(name) if name not in numbers:
            _require(name, truths, "a measure, nor a prediction that can be named here")
            return truths[name]
        case ast.Compare(first, signs, others) if all(type(s) in _COMPARISONS for s in signs):
            values = [_number(part, numbers) for part in (first, *others)]
            return all_of(
                None if left is None or right is None else _COMPARISONS[type(sign)](left, right)
                for sign, (left, right) in zip(signs, pairwise(values), strict=True)
            )
    raise ConditionError(f"{ast.unparse(node)!r} must be a comparison by <, <=, >, >=, == or !=")


def _number(node: ast.expr, numbers: Numbers) -> Fraction | None:
    match node:
        case ast.Name(name):
            _require(name, numbers, "a measure. To list them, run `gauged study measures`")
            return numbers[name]
        case ast.Constant(value) if type(value) in (int, float):
            # The shortest text of a float is the decimal that was typed.
            return constant(repr(value)) if "e" not in repr(value) else Fraction(repr(value))
        case ast.UnaryOp(ast.USub(), part):
            return None if (number := _number(part, numbers)) is None else -number
        case ast.BinOp(first, sign, second) if type(sign) in _ARITHMETIC:
            left, right = _number(first, numbers), _number(second, numbers)
            return None if left is None or right is None else _ARITHMETIC[type(sign)](left, right)
    raise ConditionError(f"{ast.unparse(node)!r} must be made of measures, numbers and + - * /")


def _not(truth: bool | None) -> bool | None:
    return None if truth is None else not truth


def _require(name: str, known: Container[str], what: str) -> None:
    if name not in known:
        raise ConditionError(f"{name!r} is not {what}")
