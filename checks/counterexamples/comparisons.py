"""Exact comparisons that remember both sides, so that a failure can be shown."""

import operator
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from tdcheck.theory.model import Model

Names = tuple[str, str]
SIDES: Names = ("left", "right")
_UNREAD: ContextVar[dict[int, "Comparison"] | None] = ContextVar("unread", default=None)
"""Within `unread_failures`: the comparisons that failed, until their `holds` is read."""


@dataclass(frozen=True)
class Comparison:
    _holds: bool
    left: Any
    relation: str
    right: Any
    names: Names = SIDES
    working: Sequence[str] = ()
    """The computation, line by line, for a reader to follow."""
    parts: Sequence["Comparison"] = field(default=(), repr=False, compare=False)
    """All that `all_of` joined, if they hold, so that a search can find the tightest."""

    def __post_init__(self) -> None:
        if not self._holds and (unread := _UNREAD.get()) is not None:
            unread[id(self)] = self

    @property
    def holds(self) -> bool:
        if unread := _UNREAD.get():
            unread.pop(id(self), None)
        return self._holds

    def __bool__(self) -> bool:
        raise TypeError("join comparisons with all_of(), not with `and` or all()")

    def __str__(self) -> str:
        """The working and both sides, for a script to print."""
        sides = zip(self.names, (self.left, self.right), strict=True)
        lines = [f"{name}: {written(side)}" for name, side in sides]
        claimed = f" {self.relation} ".join(self.names)
        return "\n".join([*self.working, *lines, f"{claimed}: {str(self.holds).lower()}"])


@contextmanager
def unread_failures() -> Iterator[Collection[Comparison]]:
    """The comparisons made in this block that fail, and that nothing has looked at."""
    unread: dict[int, Comparison] = {}
    token = _UNREAD.set(unread)
    try:
        yield unread.values()
    finally:
        _UNREAD.reset(token)


def refuse_dropped(unread: Iterable[Comparison]) -> None:
    for dropped in unread:
        claimed = f"{written(dropped.left)} {dropped.relation} {written(dropped.right)}"
        raise ValueError(
            f"the comparison {claimed} fails, but was dropped. Return it from a check, joined to "
            "the others with all_of(); or read its .holds, if it is meant to fail"
        )


def written(value: Any) -> str:
    """A value for a person to read. One from a saved witness loses its wrappers.

    >>> written({"V": [Fraction(1, 2), 0], "rule": {"text": "td"}})
    '{V: (1/2, 0), rule: td}'
    """
    match value := plain(value):
        case {"text": inner} | {"mapping": inner} if len(value) == 1:
            return written(inner)
        case dict():
            return "{" + ", ".join(f"{key}: {written(item)}" for key, item in value.items()) + "}"
        case list():
            return "(" + ", ".join(map(written, value)) + ")"
    return str(value)


def plain(value: Any) -> Any:
    """Arrays and tuples as lists, so that equal contents compare equal."""
    if type(value) is Fraction:
        parts = value.as_integer_ratio()
        # A fraction keeps NumPy's integers, and would then overflow when it is compared.
        return value if {*map(type, parts)} == {int} else Fraction(*map(int, parts))
    if isinstance(value, np.ndarray | np.generic):
        listed = value.tolist()
        return listed if isinstance(listed, np.generic) else plain(listed)
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def equal(left: Any, right: Any, names: Names = SIDES, working: Sequence[str] = ()) -> Comparison:
    """Exact numbers, text or models, or nested lists, dicts or sets of them, are the same."""
    left, right = plain(left), plain(right)
    if left is None and right is None:
        raise TypeError("cannot compare None with None; does a function lack its `return`?")
    _require_exact([left, right])
    return Comparison(_same(left, right), left, "=", right, names, working)


def at_most(left: Any, right: Any, names: Names = SIDES, working: Sequence[str] = ()) -> Comparison:
    """left ≤ right, entry by entry. One side may be a single number."""
    return _ordered(operator.le, "≤", left, right, names, working)


def less(left: Any, right: Any, names: Names = SIDES, working: Sequence[str] = ()) -> Comparison:
    """left < right, entry by entry. One side may be a single number."""
    return _ordered(operator.lt, "<", left, right, names, working)


def all_of(comparisons: Iterable[Comparison]) -> Comparison:
    """The first comparison that fails, or else the last."""
    parts: list[Comparison] = []
    for each in comparisons:
        if not isinstance(each, Comparison):
            raise TypeError(f"all_of joins comparisons, not {type(each).__name__}")
        if not each._holds:
            for other in comparisons if isinstance(comparisons, Collection) else ():
                if other is not each:  # The first failure stands for all, and is still unread.
                    (_UNREAD.get() or {}).pop(id(other), None)
            return each
        parts += each.parts or [each]
    if not parts:
        raise ValueError("there is nothing to compare")
    return replace(parts[-1], parts=parts)


def leaves(value: Any) -> Iterator[Any]:
    """Whatever stands inside the lists, dicts and sets of a side."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple | Set):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def entries(left: Any, right: Any) -> Iterator[tuple[Any, Any]]:
    """The pairs of numbers that an inequality compares."""
    if not isinstance(left, list | dict):
        return ((left, number) for number in leaves(right))
    if not isinstance(right, list | dict):
        return ((number, right) for number in leaves(left))
    return _aligned(left, right)


def _aligned(left: Any, right: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        for pair in zip(left, right, strict=True):
            yield from _aligned(*pair)
    elif isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
        for key in left:
            yield from _aligned(left[key], right[key])
    elif isinstance(left, list | dict) or isinstance(right, list | dict):
        raise ValueError(f"cannot compare {_shape(left)} with {_shape(right)}")
    else:
        yield left, right


def _shape(value: Any) -> str:
    if isinstance(value, list):
        return f"a list of {len(value)}"
    if isinstance(value, dict):
        return f"a dict with the keys {list(value)}"
    return f"a single {type(value).__name__}"


def _ordered(
    test: Callable[[Any, Any], Any],
    relation: str,
    left: Any,
    right: Any,
    names: Names,
    working: Sequence[str],
) -> Comparison:
    left, right = plain(left), plain(right)
    _require_exact([left, right])
    for part in _nested([left, right]):
        if _kind(part) not in ("number", "list", "dict"):
            raise TypeError(f"cannot compare a {type(part).__name__} by {relation}, only numbers")
    pairs = list(entries(left, right))
    if not pairs:
        raise ValueError("there is nothing to compare: a side is empty")
    holds = all(test(*pair) for pair in pairs)
    return Comparison(holds, left, relation, right, names, working)


def _nested(value: Any) -> Iterator[Any]:
    """A value, and all that its lists and dicts hold."""
    yield value
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _nested(item)


def _same(left: Any, right: Any) -> bool:
    if left is None or right is None:
        return left is right
    if _kind(left) != _kind(right):
        raise TypeError(f"cannot compare {_shape(left)} with {_shape(right)}")
    if isinstance(left, list):
        return len(left) == len(right) and all(map(_same, left, right))
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(_same(left[key], right[key]) for key in left)
    if left == right:
        return True
    return (_is_formula(left) or _is_formula(right)) and _vanishes(left - right)


def _vanishes(formula: Any) -> bool:
    """SymPy's == compares how two formulas are written, not what they are worth."""
    simplified = formula.simplify()
    if simplified == 0:
        return True
    if simplified.is_zero is False or simplified.equals(0) is False:
        return False
    raise ValueError(f"SymPy cannot decide whether {formula} is 0")


def _is_formula(value: Any) -> bool:
    sympy = sys.modules.get("sympy")  # Slow to import, and no formula exists without it.
    return sympy is not None and isinstance(value, sympy.Expr) and not value.is_Matrix


_KINDS = {
    "number": int | Fraction,
    "list": list,
    "dict": dict,
    "text": str,
    "set": Set,
    "model": Model,
    "none": type(None),
}


def _kind(value: Any) -> str:
    for kind, types in _KINDS.items():
        if isinstance(value, types):
            return kind
    from tdcheck.theory.symbolic.terms import Symbolic

    if isinstance(value, Symbolic) or _is_formula(value):
        return "number"
    raise TypeError(
        f"cannot compare a {type(value).__name__}; the sides must be integers, Fractions or SymPy "
        "expressions, or lists and dicts of those"
    )


def _require_exact(sides: Any) -> None:
    for leaf in leaves(sides):
        if isinstance(leaf, int | Fraction):
            continue
        if isinstance(leaf, float | np.floating) or (_is_formula(leaf) and _is_inexact(leaf)):
            raise TypeError(
                f"cannot compare the float {leaf} exactly; compute in Fractions, as in "
                "Fraction(1, 2) for 0.5 or 1 / 2"
            )
        _kind(leaf)


def _is_inexact(formula: Any) -> bool:
    sympy = sys.modules["sympy"]
    return bool(formula.has(sympy.Float, sympy.nan, sympy.zoo))
