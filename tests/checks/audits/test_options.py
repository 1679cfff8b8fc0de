"""Pins, a solver's accuracy, optional arguments, and code written for one precision."""

from fractions import Fraction
from functools import partial

import numpy as np
import pytest

from tdcheck.checks.audits.auditing import audit, replay_audit
from tdcheck.theory.errors import InputError
from tests.checks.audits import correct


def monte_carlo(rewards, values, next_values, terminated, truncated, gamma):
    return correct.gae(rewards, values, next_values, terminated, truncated, gamma, 1)


def test_a_built_in_scalar_is_refuted_until_it_is_fixed():
    assert "--fix lam=VALUE" in audit(monte_carlo, "gae").hint
    result = audit(monte_carlo, "gae", fix={"lam": 1}, dtype="float32")
    assert (result.outcome, result.fixed) == ("holds", {"lam": "1"})
    wrong = audit(monte_carlo, "gae", fix="lam=0.95")
    assert Fraction(wrong.witness.inputs["lam"]) == float(np.float32(0.95))
    assert replay_audit(wrong, monte_carlo).witness == wrong.witness


def test_a_fixed_count_and_axis_reach_every_case():
    def two_critics(rewards, discounts, next_quantiles):
        assert next_quantiles.shape[1] == 2
        return correct.tqc(rewards, discounts, next_quantiles, 5)

    result = audit(two_critics, "truncated-quantile-target", fix=["drop=5", "C=2"], dtype="float32")
    assert (result.outcome, result.ranges["N"].low) == ("holds", 6)


@pytest.mark.usefixtures("no_hints")
def test_a_fixed_width_is_not_excused_by_a_convention():
    def at_1(theta, targets):
        return correct.quantile_loss(theta, targets, 1)

    assert audit(at_1, "quantile-loss", fix="kappa=2").outcome == "refuted"


@pytest.mark.usefixtures("no_hints")
def test_only_a_function_without_any_entropy_is_taken_for_td3():
    assert audit(correct.td3, "soft-target").fixed == {"alpha": "0"}
    unweighted = correct.changed(correct.soft_target, alpha=lambda x: 0)
    assert audit(unweighted, "soft-target").outcome == "refuted"


@pytest.mark.usefixtures("no_hints")
def test_a_solver_is_held_to_its_stated_accuracy():
    options = {"contract": "optimal-values", "dtype": "float64"}
    assert audit(correct.value_iteration, within="1e-3", **options).outcome == "holds"
    assert audit(correct.value_iteration, within="1e-4", **options).outcome == "refuted"
    capped = partial(correct.value_iteration, most=1000)
    result = audit(capped, within="1e-3", fix="S=2", **options)
    assert result.evidence[-1].check == "long-horizon" and result.outcome == "refuted"


def test_within_is_advised_only_where_the_errors_are_small():
    rough = audit(correct.value_iteration, "optimal-values", fix="S=2", dtype="float64").hint
    assert "off by up to 0.001." in rough and "--within" in rough
    capped = correct.changed(correct.policy_iteration, gamma=lambda x: min(x["gamma"], 0.99))
    hint = audit(capped, "optimal-values", fix="S=2", dtype="float32").hint
    assert "turns wrong at about 0.99." in hint and "--within" not in hint


def test_optional_arguments_go_only_to_a_function_that_names_them():
    def anything(**given):
        assert "legal" not in given
        return correct.changed(correct.q_learning)(**given)

    assert audit(anything, "q-learning-target").outcome == "holds"


@pytest.mark.parametrize(
    ("contract", "function"),
    [
        (
            "quantile-loss",
            lambda theta, targets, kappa, levels: correct.quantile_loss(theta, targets, kappa),
        ),
        (
            "double-q-target",
            lambda legal, q_select, truncated, **x: correct.double_q(
                q_select=q_select * legal, **x
            ),
        ),
        ("expected-sarsa-target", lambda legal, truncated, **x: correct.expected_sarsa(**x)),
        ("quantile-target", lambda legal, **x: correct.quantile_target(**x)),
        ("categorical-control-target", lambda legal, **x: correct.control_target(**x)),
    ],
)
@pytest.mark.usefixtures("no_hints")
def test_a_misused_optional_argument_is_caught_and_replayed(contract, function):
    result = audit(function, contract)
    assert result.witness.problem == "wrong value"
    assert replay_audit(result, function).witness == result.witness


@pytest.mark.usefixtures("no_hints")
def test_code_for_one_precision_may_raise_on_the_other():
    def single(rewards, terminated, gamma, q_next, most=10**9):
        assert q_next.dtype == np.float32 or len(rewards) > most
        return correct.q_learning(rewards, terminated, gamma, q_next)

    result = audit(single, "q-learning-target")
    assert result.outcome == "holds" and "float64 was not judged" in result.notices[0]
    assert not any("float64" in evidence.scope for evidence in result.evidence)
    assert audit(single, "q-learning-target", dtype="float64").outcome == "refuted"
    assert audit(partial(single, most=1), "q-learning-target").outcome == "refuted"


@pytest.mark.usefixtures("no_hints")
def test_an_exception_names_the_library_s_line_and_the_caller_s():
    detail = audit(lambda q_next: np.linalg.inv(0 * q_next), "sarsa-target").witness.detail
    assert "linalg.py, line" in detail and "called from test_options.py" in detail


@pytest.mark.parametrize(
    ("contract", "options", "message"),
    [
        ("vtrace", {}, "did you mean v-trace?"),
        ("GAE", {}, "did you mean gae?"),
        ("gae", {"fix": "lambda=1"}, "it can pin gamma, lam, N"),
        ("gae", {"fix": "lam"}, "NAME=VALUE"),
        ("gae", {"fix": ["lam=1", "lam=0"]}, "once for each name"),
        ("gae", {"fix": "lam=2"}, "from 0 to 1"),
        ("gae", {"fix": "N=1.5"}, "whole number"),
        ("gae", {"atoms": 3}, "no atoms or quantiles"),
        ("gae", {"within": 1}, "leave out --within"),
        ("optimal-values", {"within": -1}, "at least 0"),
        ("optimal-values", {"fix": "gamma=1"}, "below 1"),
        ("optimal-values", {"fix": "gamma=0"}, "above 0"),
        ("v-trace", {"fix": ["rho_bar=1", "c_bar=2"]}, "at most rho_bar"),
        ("truncated-quantile-target", {"fix": "drop=3", "atoms": 3}, "no input has"),
    ],
)
def test_bad_requests_are_refused(contract, options, message):
    with pytest.raises(InputError, match=message):
        audit(lambda **given: 0, contract, **options)
