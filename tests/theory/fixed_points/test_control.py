from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest

from tdcheck.theory.errors import ModelError
from tdcheck.theory.fixed_points import control, enclosures
from tdcheck.theory.fixed_points.values import values
from tdcheck.theory.models.loading import load
from tests.theory.fixed_points.generated import mdp, random_model

IDLE = mdp(1, a={"wait": [(1, 0, "a")], "pay": [(1, -1, None)]})
GYM = {
    "FrozenLake-v1": F(14, 17),
    "FrozenLake-v1,map_name=8x8": 1,
    "CliffWalking-v1": -13,
    "CliffWalkingSlippery-v1": None,
    "Taxi-v4": F(793, 100),
}


def start_value(model, policy):
    return sum(
        p * v for p, v in zip(model.start, values(replace(model, policy=policy)), strict=True)
    )


@pytest.mark.parametrize("name", GYM)
def test_gymnasium_solves_undiscounted(name):
    model = load(f"gym:{name}", discount=1)
    Q = control.optimal_values(model)
    V = [max(Q[e] for e in model.pairs(x)) for x in range(len(model.states))]
    policy = control.optimal_policy(model)
    assert values(replace(model, policy=policy)) == V
    assert GYM[name] in (None, start_value(model, policy))
    enclosed = enclosures.enclose_optimal_values(model)
    assert max(abs(F(c) - q) for (c,), q in zip(enclosed.centre, Q, strict=True)) <= enclosed.radius
    assert enclosed.radius < 1e-6


def test_waiting_for_ever_does_not_count_at_discount_1():
    assert control.optimal_values(IDLE) == [-1, -1]
    assert control.best_pairs(IDLE, control.optimal_values(IDLE)) == [[0, 1]]
    assert control.optimal_policy(IDLE) == (0, 1)
    assert enclosures.enclose_optimal_values(IDLE).centre.tolist() == [[-1], [-1]]
    with pytest.raises(ModelError, match="'wait' never leaves"):
        control.consistent_values(IDLE)


@pytest.mark.parametrize("solve", [control.optimal_values, enclosures.enclose_optimal_values])
@pytest.mark.parametrize("gain", [1, F(1, 10**30)])
def test_a_cycle_that_pays_is_refused_however_little(solve, gain):
    model = mdp(1, a={"on": [(1, 1 + gain, "b")], "off": [(1, 0, None)]}, b={"on": [(1, -1, "a")]})
    with pytest.raises(ModelError, match="infinite"):
        solve(model)


def test_a_cycle_whose_rewards_cancel_is_enclosed():
    model = mdp(1, a={"on": [(1, 1, "b")], "off": [(1, 0, None)]}, b={"on": [(1, -1, "a")]})
    assert enclosures.enclose_optimal_values(model).centre.tolist() == [[0], [0], [-1]]


def test_a_state_that_no_policy_leaves_is_named():
    with pytest.raises(ModelError, match="'a' no policy"):
        control.optimal_values(mdp(1, a={"x": [(1, 0, "a")], "y": [(1, -1, "a")]}))


def test_a_gap_below_float_precision_is_decided_exactly():
    states = {
        f"x{i}": {"a": [(1, 1, f"x{i + 1}")], "b": [(1, 1 + F(1, 10**40), f"x{i + 1}")]}
        for i in range(40)
    }
    assert control.optimal_policy(mdp("9/10", **states)) == (0, 1) * 40


@pytest.mark.parametrize("seed", range(8))
def test_greedy_losses_are_those_of_the_exact_values(seed):
    model = random_model(seed)
    tables = np.random.default_rng(seed).integers(2, size=(4, len(model.outcomes))).astype(float)
    best = start_value(model, control.optimal_policy(model))
    for table, loss in zip(tables, control.greedy_losses(model, tables), strict=True):
        chosen = [max(model.pairs(x), key=table.__getitem__) for x in range(len(model.states))]
        policy = tuple(F(e in chosen) for e in range(len(table)))
        assert loss == pytest.approx(float(best - start_value(model, policy)), abs=1e-9)


def test_a_greedy_policy_that_never_ends_loses_all_only_where_it_goes():
    a = {"on": [(1, 0, "b")], "off": [(1, -2, None)]}
    model = mdp(1, a=a, b={"wait": [(1, 0, "b")], "pay": [(1, -1, None)]})
    tables = np.array([[1.0, 0, 1, 0], [0, 1, 1, 0], [1, 0, 0, 1]])
    assert control.greedy_losses(model, tables).tolist() == [np.inf, 1, 0]
