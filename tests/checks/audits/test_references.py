"""The right answers themselves, against values worked by hand and against plain definitions."""

import math
from fractions import Fraction as F
from itertools import product

import numpy as np
import pytest

from tdcheck.checks.audits.answers import GUARDS, SPACING, Call, Grading
from tdcheck.checks.audits.arguments import AuditInput
from tdcheck.checks.audits.cases import Planner
from tdcheck.checks.audits.contracts import CONTRACTS
from tdcheck.checks.audits.fitting import Comparison
from tdcheck.checks.audits.formulas import rewritten
from tdcheck.checks.audits.grids import FixedGrid
from tdcheck.checks.audits.judging import Judge
from tdcheck.checks.audits.styles import Boundary, Dyadic, General
from tdcheck.theory.operators import losses, quantile, returns

PLAIN = Grading(SPACING["float64"], frozenset())
STEP = {"rewards": [0], "terminated": [False], "truncated": [False], "gamma": 0.5}
TWO_STEPS = {"terminated": [False] * 2, "truncated": [False] * 2, "gamma": 0.5, "n": 2}
SPLIT = {"next_probs": [[0.5, 0.5]], "atoms": [0, 1]}

ROLLOUT = {"values": [[0], [0]], "terminated": [[True], [False]], "truncated": [[False], [False]]}
ONE_STEP = {"rewards": [[0]], "values": [[0]], "next_values": [[1]], "gamma": 1, "lam": 1}
ONE_STEP |= {"terminated": [[False]], "truncated": [[False]]}

WORKED = {
    "a terminal step takes no value": (
        "gae",
        ROLLOUT | {"rewards": [[0], [0]], "next_values": [[1], [0]], "gamma": 0.5, "lam": 0},
        [[0], [0]],
    ),
    "an advantage ends with its episode": (
        "gae",
        ROLLOUT | {"rewards": [[0], [1]], "next_values": [[0], [0]], "gamma": 1, "lam": 1},
        [[0], [1]],
    ),
    "a ratio weights the whole error": (
        "v-trace",
        ONE_STEP | {"ratios": [[0.5]], "rho_bar": 1, "c_bar": 1},
        [[0.5]],
    ),
    "two-hot": ("two-hot", {"values": [0.5], "atoms": [0, 2]}, [[0.75, 0.25]]),
    "a masked bonus": (
        "soft-target",
        STEP | {"terminated": [True], "q_next": [[1]], "log_probs": [-1], "alpha": 1},
        [[0]],
    ),
    "the least critic": (
        "soft-target",
        STEP | {"q_next": [[4, 2]], "log_probs": [-1], "alpha": 2},
        [[2]],
    ),
    "dropped for each critic": (
        "truncated-quantile-target",
        {"rewards": [0], "discounts": [1], "next_quantiles": [[[0, 2], [1, 3]]], "drop": 1},
        [[0, 1]],
    ),
    "a reward on the second step": (
        "optimal-values",
        {"P": [[[0, 1, 0], [0, 0, 1], [0, 0, 1]]], "R": [[0], [1], [0]], "gamma": 0.5},
        [[0.5], [1], [0]],
    ),
    "on an atom": (
        "categorical-projection",
        {"values": [[0, 0]], "probs": [[1, 0]], "atoms": [0, 1]},
        [[1, 0]],
    ),
    "clipped": (
        "categorical-projection",
        {"values": [[2, 0]], "probs": [[1, 0]], "atoms": [0, 1]},
        [[0, 1]],
    ),
    "awkward grid": (
        "categorical-projection",
        {"values": [[19] * 8], "probs": [[0.125] * 8], "atoms": np.linspace(0, 19, 8)},
        [[0] * 7 + [1]],
    ),
    "shifted": (
        "categorical-target",
        SPLIT | {"rewards": [0.25], "discounts": [0.5]},
        [[0.5, 0.5]],
    ),
    "a discount for each row": (
        "categorical-target",
        {
            "rewards": [0, 0],
            "discounts": [1, 0.5],
            "next_probs": [[0, 0, 1]] * 2,
            "atoms": [0, 1, 2],
        },
        [[0, 0, 1], [0, 1, 0]],
    ),
    "terminal reward": ("categorical-target", SPLIT | {"rewards": [1], "discounts": [0]}, [[0, 1]]),
    "indicator": (
        "quantile-gradient",
        {"theta": [[0, 0]], "targets": [[1]], "kappa": 1},
        [[-0.25, -0.75]],
    ),
    "one greedy action": (
        "quantile-target",
        {"rewards": [0], "discounts": [1], "next_quantiles": [[[0, 4], [1, 1]]]},
        [[0, 4]],
    ),
    "short window": ("n-step-returns", STEP | {"next_values": [1], "n": 2}, [[0.5]]),
    "bootstrap from the successor, discounted twice": (
        "n-step-returns",
        TWO_STEPS | {"rewards": [0, 0], "next_values": [0, 1]},
        [[0.25], [0.5]],
    ),
    "last steps": (
        "n-step-returns",
        TWO_STEPS | {"rewards": [0, 1], "next_values": [7, 7], "terminated": [False, True]},
        [[0.5], [1]],
    ),
    "time limit": ("q-learning-target", STEP | {"truncated": [True], "q_next": [[1]]}, [[0.5]]),
    "termination": ("q-learning-target", STEP | {"terminated": [True], "q_next": [[1]]}, [[0]]),
    "double": (
        "double-q-target",
        STEP | {"gamma": 1, "q_select": [[1, 0]], "q_next": [[0, 1]]},
        [[0]],
    ),
    "exploration": (
        "expected-sarsa-target",
        STEP | {"gamma": 1, "q_next": [[1, 1]], "epsilon": 0.5},
        [[1]],
    ),
    "lambda": (
        "lambda-returns",
        TWO_STEPS | {"rewards": [1, 2], "next_values": [4, 8], "lam": 0.25},
        [[1 + (3 + 6 / 4) / 2], [6]],
    ),
    "clipped ratio": (
        "retrace-returns",
        {
            "rewards": [0, 8],
            "discounts": [1, 0],
            "q_next": [[2, 6], [0, 0]],
            "a_next": [0, 0],
            "pi_next": [[0.5, 0.5]] * 2,
            "mu_next": [0.25, 1],
            "lam": 0.5,
        },
        [[4 + (8 - 2) / 2], [8]],
    ),
}


@pytest.mark.parametrize("name", WORKED)
def test_values_worked_by_hand(name):
    contract, inputs, right = WORKED[name]
    case = AuditInput.rounded(CONTRACTS[contract].arguments, inputs, "float32")
    assert [row[0].values for row in CONTRACTS[contract].reference(case.exact, PLAIN)] == right


def test_running_sums_agree_with_the_definition_of_the_quantile_loss():
    def term(level, theta, z, kappa):
        if kappa == 0:
            return quantile.quantile_loss(level, theta, z)
        size = abs(z - theta)
        huber = size**2 / 2 if size <= kappa else kappa * (size - kappa / 2)
        return abs(level - (z < theta)) * huber

    random, levels, step = np.random.default_rng(0), quantile.levels(4), F(1, 10**9)
    for kappa in (F(0), F(1, 3), F(1), F(5, 2)) * 10:
        theta, samples = ([F(int(k), 6) for k in random.integers(-12, 12, n)] for n in (4, 5))

        def plain(offset, theta=theta, samples=samples, kappa=kappa):
            pairs = zip(levels, theta, strict=True)
            return [sum(term(tau, t + offset, z, kappa) for z in samples) / 5 for tau, t in pairs]

        assert losses.quantile_huber(theta, levels, samples, kappa) == plain(0)
        slopes = losses.quantile_huber(theta, levels, samples, kappa, derivative=True)
        for before, at, after, slope in zip(
            plain(-step), plain(0), plain(step), slopes, strict=True
        ):
            assert (at - before) / step <= slope <= (after - at) / step


def test_logarithms_are_far_more_precise_than_a_float():
    import mpmath

    with mpmath.workdps(80):
        normaliser = mpmath.log(mpmath.exp(mpmath.mpf(1) / 3) + mpmath.exp(-2))
        exact = F(mpmath.nstr(normaliser + 2, 70))
    assert abs(losses.surprisals([F(1, 3), F(-2)])[1] - exact) < F(1, 10**38)
    assert float(losses.entropy([F(1, 2), F(0), F(1, 2)])) == math.log(2)


@pytest.mark.parametrize("contract", CONTRACTS.values(), ids=CONTRACTS)
def test_cases_are_valid(contract):
    stages = Planner(contract, FixedGrid(), seed=0).stages(["float32"])
    assert all(case.is_valid() for stage in stages.values() for case in stage)


def right_calls(contract, convention, style):
    judge = Judge(contract, [convention])
    for case in Planner(contract, FixedGrid(), seed=0).sweep(style, ["float64"], shapes=3)[::3]:
        right = np.array([row[0].values for row in judge.answers(case, convention)], float)
        call = Call(case, right.reshape(judge.shape(case)), None, "")
        yield Comparison(call, judge, convention, last_tie=False)


@pytest.mark.parametrize("plain", CONTRACTS.values(), ids=CONTRACTS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_formula_gives_the_exact_answers_under_every_convention(plain):
    for contract in {plain, plain.taking([a.name for a in plain.optional])}:
        for convention in (c for c in contract.conventions([]) if c.isdisjoint(GUARDS)):
            formulas = contract.formulas_for({*contract.names, *convention})
            calls = list(right_calls(contract, convention, General))
            calls += right_calls(contract, convention, Boundary)  # Ties, and the ends of ranges.
            assert formulas and all(call.agrees(text) for text in formulas for call in calls)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_known_fault_edits_some_formula_has_a_hint_and_is_wrong():
    named, wrong = set(), set()
    for plain in CONTRACTS.values():
        named |= {name for name, _ in plain.faults}
        for contract in plain, plain.taking(["legal"]):
            calls = list(right_calls(contract, frozenset(), Dyadic))
            for (name, edit), text in product(
                contract.faults, contract.formulas_for(contract.names)
            ):
                if all(old in text for old in edit):
                    assert name in contract.hints
                    wrong |= {name for call in calls if not call.agrees(rewritten(text, edit))}
    assert wrong == named


def test_n_step_returns_agree_with_their_definition():
    contract = CONTRACTS["n-step-returns"]
    for case in Planner(contract, FixedGrid(), seed=0).sweep(Dyadic, ["float64"]):
        x = case.exact
        discounts, ends = x["gamma"] * (1 - x["terminated"]), x["terminated"] | x["truncated"]
        plain = returns.n_step_returns(x["rewards"], discounts, x["next_values"], ends, x["n"])
        assert [row[0].values[0] for row in contract.reference(x, PLAIN)] == plain
