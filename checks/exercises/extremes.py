"""A small case made extreme, which exposes a hidden bound, tolerance or rounding in a rule."""

from fractions import Fraction as F
from typing import Any

from hypothesis import strategies as st

from tdcheck.checks.strategies import Case

AMOUNTS = {"V", "Q", "atoms", "theta", "following", "r"}
"""The inputs that are in the unit of the reward."""
UNITS = st.sampled_from([F(10) ** power for power in (0, 4, -4, 30, -30)])
NUDGES = st.sampled_from([F(0), *(sign * F(1, 10**power) for power in (4, 30) for sign in (1, -1))])


def extreme(cases: st.SearchStrategy[Case]) -> st.SearchStrategy[Case]:
    """In a very large or small unit, and nudged so that ties are near misses and no chance is 0."""
    return st.builds(_changed, cases, UNITS, NUDGES)


def _changed(case: Case, unit: F, nudge: F) -> Case:
    case = case | {"r": case["r"] + nudge}
    if "p" in case:
        case["p"] = [
            (chance + abs(nudge)) / (1 + len(case["p"]) * abs(nudge)) for chance in case["p"]
        ]
    return {name: _times(unit, x) if name in AMOUNTS else x for name, x in case.items()}


def _times(unit: F, value: Any) -> Any:
    return [_times(unit, item) for item in value] if isinstance(value, list) else unit * value
