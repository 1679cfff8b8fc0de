"""The arguments that contracts are made of, and the input of one call: a value for each."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tdcheck.checks.audits.records import Dtype
from tdcheck.checks.results.records import Json

Array: TypeAlias = NDArray[Any]
Numbers: TypeAlias = tuple[Fraction, ...]
Values: TypeAlias = dict[str, Any]
"""Exact arguments by name: `Fraction`s, ints and bools, alone or in arrays of objects."""


class Kind(NamedTuple):
    """A kind of number: its range, and the values that shrinking and probing give it."""

    low: float
    high: float
    simple: tuple[float, ...] = ()
    """Those that a witness should have, simplest first."""
    plain: tuple[int, ...] = ()
    """Those that take an argument out of a formula, and leave the rest of it."""
    calm: float | None = None
    """One at which no clip or special case is likely to act."""
    dtype: str = ""
    """Its type, if it is discrete."""


KINDS = {
    "real": Kind(-np.inf, np.inf, (0, 1, -1, 2, 0.5, 0.25), calm=0),
    "logit": Kind(-100, 100, (0, 1), plain=(0,), calm=0),
    "unit": Kind(0, 1, (0, 1, 0.5), plain=(1,), calm=0.5),
    "chance": Kind(0, 1, (1, 0.5, 0.25), plain=(1,), calm=0.5),
    "width": Kind(0, np.inf, (0, 1, 2, 0.5), plain=(1,), calm=1),
    "ratio": Kind(0, np.inf, (1, 2, 0.5), plain=(1,), calm=1),
    "law": Kind(0, 1),
    "grid": Kind(-np.inf, np.inf),
    "flag": Kind(0, 1, (0,), plain=(False,), dtype="bool"),
    "mask": Kind(0, 1, (1,), plain=(True,), dtype="bool"),
    "action": Kind(0, np.inf, (0, 1), dtype="int64"),
    "count": Kind(1, np.inf, (1, 2, 3, 4), plain=(1,), calm=1, dtype="int64"),
    "natural": Kind(0, np.inf, (0, 1, 2), plain=(0, 1), dtype="int64"),
}
DISCRETE = [name for name, kind in KINDS.items() if kind.dtype]
exactly = lru_cache(maxsize=4096)(Fraction)
"""A float as a fraction. Most cases repeat a few numbers."""


class Argument(NamedTuple):
    name: str
    axes: str
    """A letter for each axis. A scalar has none."""
    kind: str
    """A key of `KINDS`."""
    meaning: str
    may_be_integer: bool = False
    integer: bool = False
    """Whether it does come as an array of integers, as some environments' rewards do."""

    def dtype(self, floats: Dtype) -> str:
        return "int64" if self.integer else KINDS[self.kind].dtype or floats


def largest(values: Iterable[Any]) -> Any:
    return max(map(abs, values))


def mapped(function: Any, values: Any) -> Any:
    """`function` of each element, as an array of objects, or alone for a scalar."""
    return np.frompyfunc(function, 1, 1)(values)


@dataclass(frozen=True, eq=False)
class AuditInput:
    arguments: tuple[Argument, ...]
    arrays: dict[str, Array]
    dtype: Dtype

    @classmethod
    def rounded(cls, arguments: tuple[Argument, ...], values: Values, dtype: Dtype) -> "AuditInput":
        arrays = {a.name: np.array(values[a.name], dtype=a.dtype(dtype)) for a in arguments}
        return cls(arguments, arrays, dtype)

    @classmethod
    def decoded(cls, arguments: tuple[Argument, ...], inputs: Values, dtype: Dtype) -> "AuditInput":
        values = {a.name: mapped(Fraction, np.array(inputs[a.name], object)) for a in arguments}
        return cls.rounded(arguments, values, dtype)

    def encoded(self) -> dict[str, Json]:
        discrete = {a.name for a in self.arguments if a.kind in DISCRETE}
        return {n: a.tolist() if n in discrete else texts(a) for n, a in self.arrays.items()}

    def replaced(self, **values: Any) -> "AuditInput":
        return AuditInput.rounded(self.arguments, self.arrays | values, self.dtype)

    def with_entry(self, name: str, place: Any, value: Any) -> "AuditInput":
        array = self.arrays[name].copy()
        array[place] = value
        return self.replaced(**{name: array})

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {
            axis: size
            for a in self.arguments
            for axis, size in zip(a.axes, self.arrays[a.name].shape, strict=True)
        }

    @property
    def integers(self) -> list[str]:
        return [argument.name for argument in self.arguments if argument.integer]

    @property
    def grid(self) -> Array | None:
        return next((self.arrays[a.name] for a in self.arguments if a.kind == "grid"), None)

    @property
    def count(self) -> int:
        """How many numbers it holds."""
        return sum(array.size for array in self.arrays.values())

    def with_integers(self, names: Collection[str]) -> "AuditInput":
        arguments = tuple(a._replace(integer=a.name in names) for a in self.arguments)
        return AuditInput.rounded(arguments, self.arrays, self.dtype)

    def with_rows(self, rows: Any) -> "AuditInput":
        """The batch that consists of these rows of this one."""
        batched = (a.name for a in self.arguments if "B" in a.axes)
        return self.replaced(**{name: self.arrays[name][rows] for name in batched})

    @cached_property
    def distinct(self) -> tuple["AuditInput", list[int] | None]:
        """The batch without its repeated rows, and where each row went. None if none repeats."""
        batched = [self.arrays[a.name] for a in self.arguments if "B" in a.axes]
        keys = [b"".join(part.tobytes() for part in row) for row in zip(*batched, strict=True)]
        rows = {key: row for row, key in enumerate(keys)}
        if len(rows) == len(keys):
            return self, None
        places = {key: place for place, key in enumerate(rows)}
        return self.with_rows(list(rows.values())), [places[key] for key in keys]

    def is_valid(self) -> bool:
        """Whether the shapes agree and every number is in its range."""

        def valid(argument: Argument, array: Array) -> bool:
            low, high = KINDS[argument.kind][:2]
            return bool(
                array.shape == tuple(self.sizes[axis] for axis in argument.axes)
                and low <= array.min() <= array.max() <= high
                and (argument.kind != "action" or array.max() < self.sizes["A"])
                and (argument.kind not in ("chance", "ratio") or array.all())
                and (argument.kind != "grid" or (np.diff(array) > 0).all())
            )

        return all(valid(argument, self.arrays[argument.name]) for argument in self.arguments)

    @cached_property
    def exact(self) -> Values:
        """The very numbers that the function gets."""
        return {
            a.name: mapped(int if a.kind in DISCRETE else exactly, self.arrays[a.name])
            for a in self.arguments
        }


def texts(values: Any) -> Json:
    """Numbers as nested lists of exact strings.

    >>> texts(np.array([0.25, np.nan]))
    ['1/4', 'nan']
    """

    @cache
    def text(x: float | Fraction) -> str:
        if isinstance(x, float) and not np.isfinite(x):
            return str(x)
        # Python refuses to read or write far longer numbers. Only a very long return gets there.
        return str(Fraction(x).limit_denominator(10**2000))

    return np.array(mapped(text, values), object).tolist()
