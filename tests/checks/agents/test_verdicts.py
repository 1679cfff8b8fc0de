"""A sample of the matrix, and what a result says."""

from fractions import Fraction
from functools import partial

import pytest

from tdcheck.checks.agents import launching
from tdcheck.checks.agents.hints import HINTS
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

STEPS, PASSES = 150, 40
"""The length of a run here, for a table and for networks. The matrix has longer ones."""
EXPECTED_SARSA = "array_table expected random-start mask"


def length(case):
    return STEPS if "_table" in case else PASSES


@pytest.fixture(autouse=True, scope="module")
def one_run_of_each_script(tmp_path_factory):
    """A script runs once, from an empty folder, however many tests judge its journal."""
    run, journals = launching.run, {}

    def remembered(command, *settings):
        if tuple(command) not in journals:
            journals[tuple(command)] = run(command, *settings)
        return journals[tuple(command)]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launching, "run", remembered)
        patch.chdir(tmp_path_factory.mktemp("empty"))
        yield


@pytest.mark.parametrize(
    "case",
    [
        EXPECTED_SARSA,
        "dict_table traces watkins",
        "replay double duelling 3-step priorities",
        "laws",
        "critics sac one-module",
    ],
)
def test_a_right_script_holds(case):
    assert_holds(case, RIGHT[case], updates=length(case))


@pytest.mark.parametrize(
    "case",
    [
        "array_table sarsa redraw",
        "dict_table sarsa traces keep-traces",
        "replay 3-step no-flush",
        "critics sac one-pass next-twice first-score",
        "critics target-actor frozen-actor",
        "laws quantiles time-limit",
    ],
)
def test_a_planted_fault_is_named(case):
    assert_refuted(case, WRONG[case], updates=length(case))


def test_stable_baselines_holds():
    assert_holds("baselines 0 PPO", BASELINES["PPO"], updates=PASSES)


@pytest.mark.parametrize(
    ("case", "mark"), [("array_table time-limit", "# Here."), ("replay time-limit", "# The loss.")]
)
def test_a_witness_has_the_step_both_numbers_and_the_line(case, mark):
    witness = assert_refuted(case, "time-limit", updates=length(case)).witness
    (step,) = witness.transitions
    assert step.truncated and not step.terminated
    assert abs(Fraction(witness.actual) - Fraction(step.reward)) <= witness.bound
    assert abs(witness.expected - witness.actual) > witness.bound
    assert witness.code.endswith(mark)


@pytest.mark.parametrize("case", ["dict_table monte-carlo", "array_table clipped"])
def test_another_algorithm_is_inconclusive(case):
    assert_inconclusive(case, updates=STEPS)


def test_a_difference_from_what_was_meant_is_a_fault():
    sarsa = partial(watched, "dict_table sarsa traces", updates=STEPS)
    assert sarsa(algorithm="sarsa", discount="19/20", lam=0.8).outcome == "holds"
    result = sarsa(discount=0.95, lam=0.9)
    assert result.fault == "not-as-meant"
    assert (result.witness.expected, result.witness.actual) == (0.9, 0.8)


def test_uncut_traces_are_named_and_are_not_q_learning():
    assert_named_and_not_as_meant("dict_table traces", updates=STEPS)


def test_an_undiscounted_entropy_term_and_an_unused_critic_are_both_named():
    case = "critics sac undiscounted both-follow-first"
    result = assert_refuted(case, "entropy-discount", updates=PASSES)
    weights = result.witness.expected, result.witness.actual
    assert weights == pytest.approx((-0.2, -0.2 / 0.96), rel=1e-4)
    assert HINTS["unused-critic"] in result.hint


def test_an_option_that_cannot_be_checked_does_not_pass():
    result = watched(EXPECTED_SARSA, updates=STEPS, target_period=10)
    assert result.outcome == "inconclusive"
    assert "--target-period does not apply" in result.reason


def test_a_discount_differs_as_soon_as_rounding_cannot_explain_it():
    masked = partial(watched, EXPECTED_SARSA, updates=STEPS)
    assert masked(discount="0.900000001").outcome == "holds"
    assert masked(discount="0.900009").fault == "not-as-meant"


def test_a_fault_at_the_end_of_a_rollout_is_not_also_blamed_on_time_limits():
    result = assert_refuted("rollouts rollout-end", "rollout-end", updates=PASSES)
    assert "time limit" not in result.hint
