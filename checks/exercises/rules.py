"""The rules to write. Each function asks theory for the value, and its docstring sets the task."""

from fractions import Fraction as F
from typing import Any

from hypothesis import strategies as st

from tdcheck.checks import strategies
from tdcheck.checks.exercises.kinds import RuleToWrite
from tdcheck.checks.proofs.proving import Unknowns
from tdcheck.checks.strategies import Case, cases, discounts, distributions, rationals
from tdcheck.theory.operators.backups import Row, Table, Transition
from tdcheck.theory.operators.categorical import categorical
from tdcheck.theory.operators.control import consistent
from tdcheck.theory.operators.quantile import quantile_drift
from tdcheck.theory.operators.values import bellman

SIZES = st.sampled_from([1, 2, 3, 4, 5, 12])
STEPS = rationals(F(1, 10), 1)


def _row(size: int) -> Any:
    return st.tuples(*[rationals()] * size).map(list)


def _index(items: Row) -> Any:
    return st.integers(0, len(items) - 1)


def _discount(s: Unknowns) -> Any:
    gamma = s.unit("γ")
    s.assume(gamma < 1)
    return gamma


def _step(s: Unknowns) -> Any:
    alpha = s.unit("α")
    s.assume(alpha > 0)
    return alpha


def _mixed(old: Row, target: Row, alpha: F) -> Row:
    return [(1 - alpha) * a + alpha * b for a, b in zip(old, target, strict=True)]


def td_update(V: Row, x: int, r: F, y: int | None, gamma: F, alpha: F) -> Row:
    """V is a list with a value for each state. A transition leaves the state x, pays r, and
    arrives at the state y; y is None if the episode has ended. Return the whole list after one
    TD update with the discount gamma and the step size alpha.
    """
    target = bellman([[value] for value in V], Transition(x, r, gamma, (), y))
    return [*V[:x], *_mixed([V[x]], target, alpha), *V[x + 1 :]]


def _any_td_update(s: Unknowns) -> Case:
    states = {"V": s.reals("V", 3), "x": s.choice(range(3)), "y": s.choice([0, 1, 2, None])}
    return states | {"r": s.real("r"), "gamma": _discount(s), "alpha": _step(s)}


TD_UPDATE = RuleToWrite(
    "6.1",
    "One update of TD",
    td_update,
    cases(
        V=SIZES.flatmap(_row),
        x=lambda case: _index(case["V"]),
        r=rationals(),
        y=lambda case: _index(case["V"]) | st.none(),
        gamma=discounts(),
        alpha=STEPS,
    ),
    _any_td_update,
    "all numbers on 3 states",
)


def consistent_target(Q: Table, x: int, a: int, r: F, y: int, gamma: F) -> Any:
    """Q[x][a] is the value of the action a in the state x. An operator takes the pair (x, a) to
    the mean of R + gamma * W. If the next state differs from x, W is its best action value. If
    the agent is still in x, it must repeat its action, and W is the value of that action.
    Return an unbiased sample of this mean, from one transition with the reward r to the state y.
    """
    actions = len(Q[0])
    t = Transition(x * actions + a, r, gamma, range(y * actions, (y + 1) * actions))
    return consistent([[value] for row in Q for value in row], t)[0]


def _any_pair(s: Unknowns) -> Case:
    places = {"x": s.choice(range(2)), "a": s.choice(range(3)), "y": s.choice(range(2))}
    return places | {"Q": s.reals("Q", 2, 3), "r": s.real("r"), "gamma": _discount(s)}


CONSISTENT_TARGET = RuleToWrite(
    "6.2",
    "From an operator to a sample target",
    consistent_target,
    cases(
        Q=st.tuples(st.integers(1, 3), SIZES).flatmap(lambda n: strategies.tables(*n)),
        x=lambda case: _index(case["Q"]),
        a=lambda case: _index(case["Q"][0]),
        r=rationals(),
        y=lambda case: _index(case["Q"]),
        gamma=discounts(),
    ),
    _any_pair,
    "all numbers on 2 states with 3 actions",
)


def categorical_target(atoms: Row, p: Row, r: F, gamma: F) -> Row:
    """The atoms are two or more evenly spaced numbers, in rising order. The next state's return is
    atoms[j] with the probability p[j], and the reward on the way there was r. Return CTD's target:
    the list of the atoms' probabilities, once the law of r + gamma * return is projected on them.
    """
    return categorical(atoms)([p], Transition(0, r, gamma, (), 0))


def _any_law(s: Unknowns) -> Case:
    atoms = [F(-1), F(1), F(3)]
    return {"atoms": atoms, "p": s.distribution("p", 3), "r": s.real("r"), "gamma": _discount(s)}


CATEGORICAL_TARGET = RuleToWrite(
    "6.3",
    "The target of CTD",
    categorical_target,
    cases(
        atoms=strategies.supports(atoms=12).map(list),
        p=lambda case: distributions(len(case["atoms"])),
        r=rationals(),
        gamma=discounts(),
    ),
    _any_law,
    "all numbers on the atoms -1, 1 and 3",
)


def quantile_update(theta: Row, following: Row, r: F, gamma: F, alpha: F) -> Row:
    """A state has the m locations theta, which need not be in order. Counting from 0, theta[i]
    tracks the level (2i + 1) / 2m. A transition pays r, and leads to a state with the m locations
    `following`. Return the list theta after one QTD update with the step size alpha, averaged over
    all m targets. A target that equals a location does not count as below it.
    """
    return _mixed(theta, quantile_drift([theta, following], Transition(0, r, gamma, (), 1)), alpha)


def _any_locations(s: Unknowns) -> Case:
    rows = {"theta": s.reals("θ", 2), "following": s.reals("θ′", 2)}
    return rows | {"r": s.real("r"), "gamma": _discount(s), "alpha": _step(s)}


QUANTILE_UPDATE = RuleToWrite(
    "6.4",
    "One update of QTD",
    quantile_update,
    cases(
        theta=SIZES.flatmap(_row),
        following=lambda case: _row(len(case["theta"])),
        r=rationals(),
        gamma=discounts(),
        alpha=STEPS,
    ),
    _any_locations,
    "all numbers with 2 locations",
)
