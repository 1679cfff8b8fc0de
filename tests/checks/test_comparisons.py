from decimal import Decimal
from fractions import Fraction as F
from math import inf, nan

import numpy as np
import pytest
import sympy
from flint import fmpq

from tdcheck.checks import all_of, at_most, equal, less
from tdcheck.checks.counterexamples.comparisons import entries, unread_failures, written

x = sympy.Symbol("x")


@pytest.mark.parametrize(
    ("compare", "left", "right", "holds"),
    [
        (at_most, [[F(1), F(5)], [F(2)]], [[F(2), F(0)], [F(3)]], False),
        (at_most, [[1, 0], [2]], [[2, 0], [3]], True),
        (at_most, [[1, 5], [2]], 4, False),
        (less, 0, [[1, 0], [2]], False),
        (at_most, {"a": 1, "b": 3}, {"b": 2, "a": 4}, False),
        (at_most, {"a": 1, "b": 3}, {"b": 3, "a": 1}, True),
        (at_most, np.array([[1, 2]]), [(1, F(3, 2))], False),
        (at_most, np.int64(2**62), F(2**64, 3), True),
        (at_most, True, False, False),
        (less, sympy.sqrt(2), F(3, 2), True),
        (less, sympy.sqrt(2), F(7, 5), False),
        (equal, (x + 1) ** 2, x * x + 2 * x + 1, True),
        (equal, (x + 1) ** 2, x * x + 1, False),
        (equal, (x + 1) ** 2 - x * x - 2 * x, 1, True),
        (equal, sympy.Function("f", positive=True)(x), -1, False),
        (equal, sympy.Rational(1, 3), F(1, 3), True),
        (equal, np.array([1, 2]), (1, 2), True),
        (equal, [1, 2], [1], False),
        (equal, {1, 2}, {2, 1}, True),
        (equal, {"a": 1}, {"a": 1, "b": 2}, False),
        (equal, "td", "mc", False),
        (equal, None, 0, False),
        (equal, [], [], True),
    ],
)
def test_sides_are_compared_entry_by_entry(compare, left, right, holds):
    assert compare(left, right).holds is holds


@pytest.mark.parametrize("compare", [equal, at_most, less])
@pytest.mark.parametrize(
    ("left", "right", "named"),
    [
        (1e16 + 1, 1e16, "float"),
        ([nan], [nan], "float"),
        ([2, {"a": 0.5}], [1, {"a": 1}], "float"),
        (0, inf, "float"),
        ({0.5}, {0.5}, "float"),
        (np.ones(2, np.float32), [1, 1], "float"),
        (np.longdouble(1), 1, "float"),
        (x / 2.0, x, "float"),
        (sympy.nan, sympy.nan, "float"),
        (1j, 1j, "complex"),
        (Decimal(1), 1, "Decimal"),
        ({Decimal(1)}, {1}, "Decimal"),
        (F(1, 3), fmpq(1, 3), "fmpq"),
        (iter([1]), 1, "iterator"),
        (None, None, "None"),
        ("1/2", F(1, 2), "str"),
        ([[1], [2]], [1, 2], "a list of 1 with a single int"),
    ],
)
def test_what_is_not_exact_or_alike_is_refused_by_name(compare, left, right, named):
    with pytest.raises((TypeError, ValueError), match=named):
        compare(left, right)


@pytest.mark.parametrize(
    ("left", "right", "named"),
    [
        (["75/22"], ["9/22"], "str"),
        ({1}, {1, 2}, "set"),
        ([{1}], 2, "set"),
        ([[], []], 1, "empty"),
        ({}, {}, "empty"),
        ([[1, 2], [3]], [[1], [2, 3]], "a list of 2 with a list of 1"),
        ({"a": 1}, {"b": 1}, "keys"),
        (x, 1, "Relational"),
    ],
)
def test_what_has_no_order_is_refused(left, right, named):
    with pytest.raises((TypeError, ValueError), match=named):
        at_most(left, right)


def test_an_identity_that_sympy_cannot_decide_is_not_refuted():
    angles = sympy.atan(F(1, 2)) + sympy.atan(F(1, 3))
    with pytest.raises(ValueError, match="cannot decide"):
        equal(angles, sympy.pi / 4)


def test_all_of_joins_only_comparisons():
    with pytest.raises(TypeError, match="not bool"):
        all_of([equal(1, 1), True])


def test_all_of_gives_the_first_failure_or_else_the_last_with_every_part():
    one, two, three = (at_most(0, n) for n in (1, 2, 3))
    assert all_of([one, less(5, 0), less(6, 0)]).left == 5
    joined = all_of([all_of([one, two]), three])
    assert (joined, list(joined.parts)) == (three, [one, two, three])
    with pytest.raises(ValueError, match="nothing to compare"):
        all_of([])


def test_a_comparison_keeps_and_prints_its_sides_in_order():
    found = at_most({"a": (1, F(1, 2)), "b": 4}, 3, ("these", "that"), ["working"])
    assert str(found).splitlines() == [
        "working",
        "these: {a: (1, 1/2), b: 4}",
        "that: 3",
        "these ≤ that: false",
    ]
    assert list(entries([1, 2], 3)) == [(1, 3), (2, 3)]
    assert list(entries(3, [1, 2])) == [(3, 1), (3, 2)]


def test_a_failure_is_unread_until_it_is_looked_at():
    with unread_failures() as unread:
        seen, dropped = equal(1, 2), equal(3, 4)
        assert not seen.holds
    equal(5, 6)
    assert list(unread) == [dropped]


def test_the_first_failure_of_all_of_stands_for_the_others():
    with unread_failures() as unread:
        first = all_of([equal(1, 2), equal(3, 4)])
    assert list(unread) == [first]


def test_only_the_saved_form_of_text_is_unwrapped():
    assert written({"text": 1, "other": 2}) == "{text: 1, other: 2}"
    assert written({"text": "1"}) == "1"


def test_a_fraction_of_numpy_integers_does_not_overflow():
    assert not at_most(F(np.int64(2**40), 3), F(1, 2**23 + 1)).holds
    assert at_most(F(1, np.int64(2**40)), F(2**23 + 1, 3)).holds
