"""Code that is wrong only on the sizes and values of real agents, and code that only seems so."""

from fractions import Fraction

import numpy as np
import pytest

from tdcheck.checks.audits.auditing import audit, replay_audit
from tdcheck.checks.audits.records import AuditResult
from tests.checks.audits import correct
from tests.checks.audits.correct import changed

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def six_actions(rewards, terminated, gamma, q_next):
    return rewards + gamma * ~terminated * q_next[:, :6].max(1)


def loss_with(log_probabilities):
    def loss(rewards, discounts, next_probs, atoms, logits):
        target = correct.categorical_target(rewards, discounts, next_probs, atoms)
        return -(target * log_probabilities(logits)).sum(axis=1)

    return loss


def clamped_loss(floor):
    return loss_with(lambda logits: np.log(np.clip(correct.softmax(logits), floor, 1 - floor)))


overflowing_softmax = loss_with(lambda z: np.log(np.exp(z) / np.exp(z).sum(1, keepdims=True)))


def whole_number_rewards(**x):
    return correct.lambda_returns(**x).astype(x["rewards"].dtype)


def floats_only(rewards, terminated, gamma, q_next):
    target = rewards.copy()
    target += gamma * ~terminated * q_next.max(axis=1)
    return target


def clipped(function, name, low, high):
    return changed(function, **{name: lambda x: np.clip(x[name], low, high)})


def zero_from(function, name, index):
    """The function, blind to an argument from this index of its last axis on."""
    return changed(function, **{name: lambda x: x[name] * (np.arange(x[name].shape[-1]) < index)})


def nearly_best(scores, **tolerances):
    return np.isclose(scores, scores.max(axis=1, keepdims=True), **tolerances).argmax(axis=1)


def choosing(function, name, choose):
    """The function, left with only the action that `choose` picks."""
    return changed(function, **{name: lambda x: correct.taken(x[name], choose(x))[:, None]})


def selecting(scores):
    return changed(correct.double_q, q_select=lambda x: scores(x["q_select"]))


def faint_terms_dropped(function):
    def returns(**x):
        found = np.array(function(**x))
        largest = max(abs(x["rewards"]).max(), abs(x["next_values"]).max())
        return np.where(abs(found) < 1e-6 * largest, 0, found)

    return returns


def divergence_in_float32(**x):
    return correct.in_float32(correct.divergence)(**x).astype(np.float32)


WRONG = {
    "a choice in half precision": (
        "double-q-target",
        selecting(lambda q: (q / (abs(q).max(1, keepdims=True) + 1e-30)).astype(np.float16)),
    ),
    "ties by isclose": ("double-q-target", selecting(lambda q: np.eye(q.shape[1])[nearly_best(q)])),
    "ties broken by noise": (
        "double-q-target",
        selecting(lambda q: q + 1e-6 * np.random.default_rng(0).random(q.shape)),
    ),
    "quantiles that nearly tie": (
        "quantile-target",
        choosing(
            correct.quantile_target,
            "next_quantiles",
            lambda x: nearly_best(x["next_quantiles"].mean(axis=2), rtol=1e-4, atol=0),
        ),
    ),
    "laws that nearly tie": (
        "categorical-control-target",
        choosing(
            correct.control_target,
            "next_probs",
            lambda x: nearly_best(x["next_probs"] @ x["atoms"], rtol=1e-4, atol=0),
        ),
    ),
    "a faint reward in a window": ("n-step-returns", faint_terms_dropped(correct.n_step)),
    "a faint trace": ("lambda-returns", faint_terms_dropped(correct.lambda_returns)),
    "six actions": ("q-learning-target", six_actions),
    "actions in a byte": (
        "sarsa-target",
        changed(correct.sarsa, a_next=lambda x: x["a_next"].astype(np.uint8)),
    ),
    "256 actions to choose from": (
        "quantile-target",
        changed(correct.quantile_target, next_quantiles=lambda x: x["next_quantiles"][:, :256]),
    ),
    "17 laws to choose from": (
        "categorical-control-target",
        changed(correct.control_target, next_probs=lambda x: x["next_probs"][:, :17]),
    ),
    "512 rows": ("categorical-target", zero_from(correct.categorical_target, "discounts", 512)),
    "128 atoms": ("categorical-projection", zero_from(correct.scatter, "probs", 128)),
    "128 targets": (
        "quantile-loss",
        changed(correct.quantile_loss, targets=lambda x: x["targets"][:, :128]),
    ),
    "2,048 steps": ("lambda-returns", zero_from(correct.lambda_returns, "rewards", 2048)),
    "a window of 200": ("n-step-returns", changed(correct.n_sweeps, n=lambda x: min(x["n"], 200))),
    "rewards of a million": ("double-q-target", clipped(correct.double_q, "rewards", -1e6, 1e6)),
    "γ snapped to 1": (
        "q-learning-target",
        changed(correct.q_learning, gamma=lambda x: 1 if x["gamma"] > 0.9995 else x["gamma"]),
    ),
    "overflowing softmax": ("categorical-loss", overflowing_softmax),
    "underflowing softmax": ("categorical-loss", loss_with(lambda z: np.log(correct.softmax(z)))),
    "logits of 50": ("categorical-loss", clipped(correct.cross_entropy, "logits", -50, 50)),
    "a prediction clamped at 3e-5": ("categorical-loss", clamped_loss(3e-5)),
    "μ clamped at 3e-5": ("retrace-returns", clipped(correct.retrace, "mu_next", 3e-5, 1)),
    "π clamped at 1e-4": ("tree-backup-returns", clipped(correct.tree_backup, "pi_next", 1e-4, 1)),
    "a law clamped at 1e-4": ("categorical-projection", clipped(correct.scatter, "probs", 1e-4, 1)),
    "whole-number rewards": ("lambda-returns", whole_number_rewards),
}
HINTS = {
    "overflowing softmax": "As logits[0, ",
    "underflowing softmax": "As logits[0, ",
    "a prediction clamped at 3e-5": "As logits[0, ",
    "a law clamped at 1e-4": "the least probability is about",
    "2,048 steps": "cut from 2049 to 2048",
    "γ snapped to 1": "turns wrong at about 0.9995",
    "ties by isclose": "is the answer for action",
    "whole-number rewards": "right when the same rewards are floats",
}
GUARDED = {
    "a prediction": ("categorical-loss", clamped_loss(1e-5), "1e-5"),
    "a prediction, barely": ("categorical-loss", clamped_loss(1e-30), "1e-8"),
    "μ": ("retrace-returns", clipped(correct.retrace, "mu_next", 1e-5, 1), "1e-5"),
    "π": ("retrace-returns", clipped(correct.retrace, "pi_next", 2**-23, 1), "1e-5"),
    "a law": ("categorical-projection", clipped(correct.scatter, "probs", 1e-5, 1), "1e-5"),
}


QUICK = ["a law clamped at 1e-4", "2,048 steps", "γ snapped to 1", "whole-number rewards"]
"""matrix.py has the rest."""


@pytest.mark.parametrize("name", QUICK)
@pytest.mark.usefixtures("no_edits")
def test_it_is_refuted_and_its_witness_replays(name):
    contract, function = WRONG[name]
    result = audit(
        function, contract, dtype=None if function is whole_number_rewards else "float32"
    )
    assert result.outcome == "refuted"
    assert HINTS.get(name, "") in result.hint and "Clip the index" not in result.hint
    assert result.fault is None
    saved = AuditResult.model_validate_json(result.model_dump_json())
    assert replay_audit(saved, function).witness == result.witness


@pytest.mark.usefixtures("no_hints")
def test_a_threshold_is_found_exactly():
    assert np.shape(audit(six_actions, "q-learning-target").witness.inputs["q_next"]) == (1, 7)


@pytest.mark.parametrize("name", GUARDED)
def test_a_low_clamp_is_a_named_convention(name):
    contract, function, level = GUARDED[name]
    result = audit(function, contract)
    assert result.outcome == "holds"
    assert [f"at most {level}" in text for text in result.conventions] == [True]


def test_float32_rounding_is_not_called_a_clamp():
    conventions = audit(divergence_in_float32, "categorical-loss").conventions
    assert len(conventions) == 2 and "float32 accuracy" in conventions[0] and "KL" in conventions[1]


@pytest.mark.usefixtures("no_hints")
def test_a_clamp_does_not_excuse_float32_accuracy():
    assert audit(divergence_in_float32, "categorical-loss", dtype="float64").outcome == "refuted"
    single = correct.in_float32(correct.scatter)
    assert audit(single, "categorical-projection", dtype="float64").outcome == "refuted"


def test_raising_on_integers_is_no_fault_and_is_not_counted():
    result = audit(floats_only, "q-learning-target")
    assert result.outcome == "holds" and "integer rewards" in result.notices[0]
    assert "integer-reward" not in [evidence.check for evidence in result.evidence]


def test_one_dtype_skips_the_integers():
    assert audit(whole_number_rewards, "lambda-returns", dtype="float32").outcome == "holds"


def test_the_stated_ranges_are_those_that_the_function_saw():
    seen = []

    def watched(rewards, terminated, gamma, q_next):
        seen.append((len(rewards), q_next.shape[1], gamma, rewards.min(), rewards.max()))
        assert np.isfinite(q_next).all()  # So 0 * inf cannot arise behind the mask.
        return correct.q_learning(rewards, terminated, gamma, q_next)

    ranges = audit(watched, "q-learning-target").ranges
    rows, actions, gammas, lows, highs = zip(*seen, strict=True)
    assert list(ranges) == ["B", "A", "rewards", "gamma", "q_next"]
    for name, values in {"B": rows, "A": actions, "gamma": gammas, "rewards": lows + highs}.items():
        values = [Fraction(float(value)) for value in values]
        assert (ranges[name].low, ranges[name].high) == (min(values), max(values))
    assert max(rows) >= 512 and max(actions) >= 18
