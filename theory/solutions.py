"""The record of a solved fixed point."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from math import inf, nextafter
from typing import Any

from tdcheck.theory.certificates import Certificate
from tdcheck.theory.exact.rationals import on_one_denominator, text
from tdcheck.theory.model import by_state
from tdcheck.theory.notebook import Summarised, Summary, cell
from tdcheck.theory.operators.backups import Number


@dataclass(frozen=True)
class Solution(Summarised):
    """A row of numbers for each state or pair. `solution["A"]` or `solution["A", "go"]` gets one.

    They are `Fraction`s or closed forms if `exact`, and else floats within `radius` of the truth.
    """

    what: str
    title: str
    model: str
    settings: Mapping[str, Number]
    """The discount, and the options that were used."""
    entries: Sequence[tuple[str, ...]] = field(repr=False)
    """(state,) or (state, action), for each row."""
    rows: Sequence[Sequence[Number]] = field(repr=False)
    """One value; the probabilities of the atoms; or the least fixed point's quantiles."""
    notices: tuple[str, ...] = ()
    exact: bool = True
    radius: float = 0
    upper: Sequence[Sequence[Number]] | None = field(default=None, repr=False)
    """The greatest fixed point's quantiles."""
    support: tuple[Fraction, ...] | None = field(default=None, repr=False)
    weights: Sequence[Number] | None = field(default=None, repr=False)
    """With features, the w for which the rows are Φw."""
    stable: bool | None = None
    """Whether the mean update of the weights is. None also where that depends on the symbol γ."""
    reason: str = ""
    threshold: tuple[Fraction, Fraction] | None = None
    """In the symbol γ: bounds on the least discount at which it is not stable."""
    certify: Callable[[], Certificate | None] | None = field(
        default=None, repr=False, compare=False
    )
    """A certificate copies the model, so it is made only for `to_json`."""

    def __getitem__(self, entry: str | tuple[str, str]) -> Any:
        row = self.rows[self._index[(entry,) if isinstance(entry, str) else entry]]
        return row if self.is_distribution else row[0]

    @cached_property
    def _index(self) -> dict[tuple[str, ...], int]:
        return {entry: i for i, entry in enumerate(self.entries)}

    @property
    def is_distribution(self) -> bool:
        return self.support is not None or self.upper is not None

    @cached_property
    def best_actions(self) -> dict[str, list[str]] | None:
        """If the policy is optimised, each state's best actions; if enclosed, all that may be."""
        if not self.what.startswith("q-"):
            return None
        values = [value for (value,) in self.rows]
        comparable = on_one_denominator(values)[0] if self.exact else values
        bounds = by_state(self.entries, map(self.interval, comparable))
        tops = {x: max(low for low, _ in row.values()) for x, row in bounds.items()}
        return {
            state: [action for action, (_, high) in row.items() if high >= tops[state]]
            for state, row in bounds.items()
        }

    def interval(self, value: Number) -> tuple[Number, Number]:
        """The bounds that a number of `rows` stands for. They hold as short decimals too."""
        if self.exact:
            return value, value
        low, high = nextafter(value - self.radius, -inf), nextafter(value + self.radius, inf)
        return nextafter(low, -inf), nextafter(high, inf)

    def to_json(self) -> dict[str, Any]:
        """Numbers are strings that `Fraction` reads; an enclosed one is [low, high]."""
        optional = {
            "radius": None if self.exact else repr(nextafter(self.radius, inf)),
            "support": self.support and list(map(text, self.support)),
            "values": self._table(self.rows),
            "upper": self.upper and self._table(self.upper),
            "best_actions": self.best_actions,
            "certificate": self.certify and self.certify(),
        }
        linear = {
            "weights": list(map(_written, self.weights or ())),
            "stable": self.stable,
            "reason": self.reason,
            "threshold": self.threshold and list(map(text, self.threshold)),
        }
        return {
            "format": 1,
            "command": "solve",
            "model": self.model,
            "for": self.what,
            "settings": {name: _written(value) for name, value in self.settings.items()},
            "exact": self.exact,
            **(linear if self.weights else {}),
            **{key: value for key, value in optional.items() if value is not None},
            "notices": list(self.notices),
        }

    def _table(self, rows: Sequence[Sequence[Number]]) -> dict[str, Any]:
        def shown(x: Number) -> Any:
            return _written(x) if self.exact else list(map(repr, self.interval(x)))

        cells = (list(map(shown, row)) if self.is_distribution else shown(row[0]) for row in rows)
        return by_state(self.entries, cells)

    def summary(self) -> Summary:
        columns: dict[str, Sequence[object]]
        if self.upper:
            columns = {"lower": list(map(list, self.rows)), "upper": list(map(list, self.upper))}
        elif self.support:
            columns = {"probabilities": list(map(list, self.rows))}
        else:
            columns = {"value": [row[0] for row in self.rows]}
        settings = ", ".join(f"{name} {cell(value)}" for name, value in self.settings.items())
        return Summary(
            f"{self.title} on {self.model} ({settings})",
            ["state", "action"][: len(self.entries[0])] + list(columns),
            ([*entry, *rest] for entry, *rest in zip(self.entries, *columns.values(), strict=True)),
            len(self.entries),
            [
                None if self.support is None else f"The atoms are {cell(self.support)}.",
                None if self.exact else f"Enclosed, to within {self.radius:.2g} before rounding.",
                f"The weights are {cell(list(self.weights))}." if self.weights else None,
                f"Mean update: {self.reason}." if self.reason else None,
                *self.notices,
            ],
        )


def _written(number: Number) -> str:
    return text(number) if isinstance(number, Fraction) else str(number)
