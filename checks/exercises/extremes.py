"""A small case made extreme, which exposes a hidden bound, tolerance or rounding in a rule."""

from fractions import Fraction as F
from itertools import count
from typing import Any

from hypothesis import strategies as st

from tdcheck.checks.strategies import Case

AMOUNTS = {"V", "Q", "atoms", "theta", "following", "r"}
"""The inputs that are in the unit of the reward."""
TINY = [F(1, 10**4), F(1, 10**30)]
UNITS = st.sampled_from([F(1), *(1 / x for x in TINY), *TINY])
NUDGES = st.sampled_from([F(0), *TINY, *(-x for x in TINY)])
ENDS = st.none() | st.sampled_from([*TINY, *(1 - x for x in TINY)])


def extreme(cases: st.SearchStrategy[Case]) -> st.SearchStrategy[Case]:
    """In a very large or small unit, with ties made near misses, and with γ or α near an end."""
    return st.builds(_changed, cases, UNITS, NUDGES, gamma=ENDS, alpha=ENDS)


def _changed(case: Case, unit: F, nudge: F, **ends: F | None) -> Case:
    multiples = count(1)

    def amount(value: Any) -> Any:
        """Each number gets another multiple of the nudge, which leaves atoms evenly spaced."""
        if isinstance(value, list):
            return [amount(item) for item in value]
        return unit * (value + next(multiples) * nudge)

    changed = {}
    for name, value in case.items():
        if name in AMOUNTS:
            changed[name] = amount(value)
        elif name == "p":
            changed[name] = [(p + abs(nudge)) / (1 + len(value) * abs(nudge)) for p in value]
        else:
            changed[name] = ends.get(name) or value
    return changed
