"""A sample of the matrix, and what a result says."""

from fractions import Fraction
from functools import partial

import pytest

from tests.checks.agents.cases import (
    BASELINES,
    RIGHT,
    WRONG,
    assert_holds,
    assert_inconclusive,
    assert_named_and_not_as_meant,
    assert_refuted,
    watched,
)


@pytest.mark.parametrize(
    "case",
    [
        "array_table expected random-start mask",
        "dict_table traces watkins",
        "replay double duelling 3-step priorities",
        "laws",
        "critics sac one-module",
    ],
)
def test_a_right_script_holds(case):
    assert_holds(case, RIGHT[case])


@pytest.mark.parametrize(
    "case",
    [
        "array_table sarsa redraw",
        "dict_table sarsa traces keep-traces",
        "replay 3-step no-flush",
        "critics both-follow-first",
        "critics sac acts-again",
        "laws quantiles time-limit",
    ],
)
def test_a_planted_fault_is_named(case):
    assert_refuted(case, WRONG[case])


def test_stable_baselines_holds():
    assert_holds("baselines 0 PPO", BASELINES["PPO"], updates=60)


@pytest.mark.parametrize(
    ("case", "mark"), [("array_table time-limit", "# Here."), ("replay time-limit", "# The loss.")]
)
def test_a_witness_has_the_step_both_numbers_and_the_line(case, mark):
    witness = assert_refuted(case, "time-limit").witness
    (step,) = witness.transitions
    assert step.truncated and not step.terminated
    assert abs(Fraction(witness.actual) - Fraction(step.reward)) <= witness.bound
    assert abs(witness.expected - witness.actual) > witness.bound
    assert witness.code.endswith(mark)


@pytest.mark.parametrize("case", ["dict_table monte-carlo", "array_table clipped"])
def test_another_algorithm_is_inconclusive(case):
    assert_inconclusive(case)


def test_a_difference_from_what_was_meant_is_a_fault():
    sarsa = partial(watched, "dict_table sarsa traces", updates=150)
    assert sarsa(algorithm="sarsa", discount="19/20", lam=0.8).outcome == "holds"
    result = sarsa(discount=0.95, lam=0.9)
    assert result.fault == "not-as-meant"
    assert (result.witness.expected, result.witness.actual) == (0.9, 0.8)


def test_uncut_traces_are_named_and_are_not_q_learning():
    assert_named_and_not_as_meant("dict_table traces")


def test_an_undiscounted_entropy_term_has_the_weight_alpha_over_gamma():
    witness = watched("critics sac undiscounted", updates=40).witness
    assert (witness.expected, witness.actual) == pytest.approx((-0.2, -0.2 / 0.96), rel=1e-4)


def test_an_option_that_cannot_be_checked_does_not_pass():
    result = watched("array_table", updates=150, target_period=10)
    assert result.outcome == "inconclusive"
    assert "--target-period does not apply" in result.reason


def test_a_discount_differs_as_soon_as_rounding_cannot_explain_it():
    masked = partial(watched, "array_table random-start mask", updates=150)
    assert masked(discount="0.900000001").outcome == "holds"
    assert masked(discount="0.900009").fault == "not-as-meant"


def test_a_fault_at_the_end_of_a_rollout_is_not_also_blamed_on_time_limits():
    assert "time limit" not in assert_refuted("rollouts rollout-end", "rollout-end").hint
