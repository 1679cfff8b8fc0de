"""Verdicts on correct and on faulty code, in this process."""

from fractions import Fraction
from functools import partial

import numpy as np
import pytest

from tdcheck.checks.audits.arguments import AuditInput, texts
from tdcheck.checks.audits.auditing import audit, replay_audit
from tdcheck.checks.audits.contracts import CONTRACTS
from tdcheck.checks.audits.records import AuditResult
from tdcheck.theory.errors import InputError
from tests.checks.audits import correct, faulty
from tests.checks.audits.correct import CORRECT, changed
from tests.checks.audits.faulty import FAULTY


def case_of(result):
    witness = result.witness
    return AuditInput.decoded(CONTRACTS[result.contract].arguments, witness.inputs, witness.dtype)


QUICK_CORRECT = sorted({row[1]: index for index, row in enumerate(CORRECT)}.values())
QUICK_FAULTY = sorted({row[0]: index for index, row in enumerate(FAULTY)}.values())
"""One for each contract, and one for each known fault. matrix.py has the rest."""


@pytest.mark.parametrize("index", QUICK_CORRECT, ids=lambda index: CORRECT[index][0])
def test_correct_code_holds_and_its_conventions_are_named(index):
    _, contract, function, conventions = CORRECT[index]
    result = audit(function, contract, seed=index)
    assert (result.outcome, result.witness, result.hint) == ("holds", None, None)
    assert all("float32 and float64" in evidence.scope for evidence in result.evidence)
    assert len(result.conventions) == len(conventions)
    assert all(word in text for word, text in zip(conventions, result.conventions, strict=True))


def test_every_contract_has_correct_and_faulty_code():
    assert {row[1] for row in CORRECT} == {row[1] for row in FAULTY} == set(CONTRACTS)


@pytest.mark.parametrize("index", QUICK_FAULTY, ids=lambda index: str(FAULTY[index][0]))
def test_a_fault_is_caught_shrunk_named_and_replayed(index):
    fault, contract, function, sizes = FAULTY[index]
    result = audit(function, contract, seed=index)
    assert (result.outcome, result.fault) == ("refuted", fault)
    assert sizes.items() <= case_of(result).sizes.items()
    saved = AuditResult.model_validate_json(result.model_dump_json())
    assert replay_audit(saved, function=function).witness == result.witness
    mended = next(row[2] for row in CORRECT if row[1] == contract)
    assert replay_audit(saved, function=mended).outcome == "holds"


@pytest.mark.usefixtures("no_hints")
def test_the_witness_has_the_simplest_numbers():
    witness = audit(partial(faulty.n_step, power=lambda n: n), "n-step-returns").witness
    flags = {"terminated": [False], "truncated": [False]}
    assert witness.inputs == flags | {
        "rewards": ["0"],
        "next_values": ["1"],
        "gamma": "1/2",
        "n": 2,
    }
    assert (witness.expected, witness.actual) == (["1/2"], ["1/4"])


def cut_every(steps):
    def cuts(x):
        return x["truncated"] | (np.arange(1, len(x["rewards"]) + 1) % steps == 0)

    return changed(correct.lambda_returns, truncated=cuts)


SUBTLE = {
    "γ too large by 1e-4": (
        "q-learning-target",
        changed(correct.q_learning, gamma=lambda x: x["gamma"] * 1.0001),
    ),
    "a maximum that starts at 0": (
        "q-learning-target",
        changed(correct.q_learning, q_next=lambda x: np.maximum(x["q_next"], 0)),
    ),
    "values clipped far out": (
        "sarsa-target",
        changed(correct.sarsa, q_next=lambda x: np.clip(x["q_next"], -500, 500)),
    ),
    "half precision": (
        "categorical-projection",
        lambda **x: correct.scatter(**x).astype(np.float16),
    ),
    "a clip just inside the support": (
        "categorical-projection",
        changed(correct.scatter, values=lambda x: np.minimum(x["values"], x["atoms"][-1] - 1e-3)),
    ),
    "one discount for the batch": (
        "quantile-target",
        changed(correct.quantile_target, discounts=lambda x: x["discounts"][:1]),
    ),
    "a window capped at 16": (
        "n-step-returns",
        changed(correct.n_step, n=lambda x: min(x["n"], 16)),
    ),
    "chunks of 128 steps": ("lambda-returns", cut_every(128)),
    "a width that is taken and not used": (
        "quantile-loss",
        changed(correct.quantile_loss, kappa=lambda x: 0),
    ),
    "no subgradient at a tie": (
        "quantile-gradient",
        lambda theta, targets: (
            correct.counting_gradient(theta, targets)
            + (theta[..., None] == targets[:, None]).mean(axis=2)
        ),
    ),
}


@pytest.mark.parametrize("name", SUBTLE)
@pytest.mark.usefixtures("no_hints")
def test_a_fault_of_no_known_kind_is_caught_too(name):
    contract, function = SUBTLE[name]
    assert audit(function, contract).outcome == "refuted"


def test_conventions_must_be_kept_consistently():
    def fickle(theta, targets, kappa):
        return correct.quantile_loss(theta, targets, kappa) / (theta.shape[1] if kappa else 1)

    result = audit(fickle, "quantile-loss")
    assert (result.outcome, result.fault) == ("refuted", None)
    assert "where(kappa > 0, huber / N, abs(error))" in result.hint
    assert result.witness.convention is not None
    assert replay_audit(result, function=fickle).outcome == "refuted"


def test_asking_for_float64_demands_its_accuracy():
    single = correct.in_float32(correct.sarsa)
    result = audit(single, "sarsa-target", dtype="float64")
    assert (result.outcome, result.fault) == ("refuted", "single-precision")
    assert audit(single, "sarsa-target", dtype="float32").conventions == []
    biased = changed(correct.sarsa, gamma=lambda x: x["gamma"] * (1 + 1e-13))
    assert audit(biased, "sarsa-target", dtype="float64").outcome == "refuted"


def test_a_built_in_grid_is_pinned():
    atoms = np.linspace(-0.1, 10, 11, dtype=np.float32)
    fixed = {"atoms": 11, "support": ("-0.1", 10), "dtype": "float32"}

    def built_in(project):
        return lambda values, probs: project(values, probs, atoms)

    assert audit(built_in(correct.scatter), "categorical-projection", **fixed).outcome == "holds"
    result = audit(built_in(faulty.textbook), "categorical-projection", **fixed)
    assert (result.fault, result.support) == ("mass-vanishes-on-atom", ["-1/10", "10"])
    assert audit(built_in(faulty.by_fancy_index), "categorical-projection", **fixed).fault is None
    assert np.array_equal(case_of(result).arrays["atoms"], atoms)
    with pytest.raises(InputError, match="--support"):
        audit(built_in(correct.scatter), "categorical-projection")


def test_a_pinned_number_of_quantiles_holds_for_the_targets_too():
    def square(theta, targets, kappa):
        assert theta.shape[1] == targets.shape[1] == 6
        return correct.quantile_loss(theta, targets, kappa)

    assert audit(square, "quantile-loss", atoms=6, dtype="float32").outcome == "holds"
    assert "pass it as --atoms" in audit(square, "quantile-loss").hint


def test_results_depend_on_the_seed_alone():
    def inputs(seed):
        seen = []
        audit(lambda rewards: seen.append(rewards.tolist()), "sarsa-target", seed=seed)
        return seen

    assert inputs(1) == inputs(1) != inputs(2)


def test_a_very_long_exact_return_can_still_be_saved():
    value = Fraction(3**10_000, 2**15_850)
    assert abs(Fraction(texts(value)) - value) < Fraction(1, 10**2000)


@pytest.mark.parametrize(
    ("contract", "options", "message"),
    [
        ("c51", {}, "no contract 'c51'; choose from .*categorical-projection"),
        ("categorical-projection", {"dtype": "float16"}, "float32 or float64"),
        ("categorical-projection", {"atoms": 1}, "from 2 to 1024"),
        ("categorical-projection", {"support": (1, 1)}, "low end first"),
        ("categorical-projection", {"support": (0, "1e40")}, "rescale"),
        ("categorical-projection", {"support": (10**6, 10**6 + 1)}, "too coarse.*float64"),
        ("categorical-projection", {"python": "python3"}, "by name"),
        ("categorical-projection", {"timeout": 0}, "timeout"),
        ("categorical-projection", {"seed": -1}, "seed"),
        ("sarsa-target", {"atoms": 3}, "no atoms"),
        ("quantile-loss", {"support": (0, 1)}, "no support"),
        ("categorical-target", {}, "takes values, probs, but the contract gives rewards"),
    ],
)
def test_bad_requests_are_refused(contract, options, message):
    with pytest.raises(InputError, match=message):
        audit(correct.scatter, contract, **options)


@pytest.mark.usefixtures("no_hints")
def test_a_replay_needs_a_witness_and_valid_inputs():
    result = audit(correct.q_learning, "sarsa-target")
    with pytest.raises(InputError, match="no witness"):
        replay_audit(result.model_copy(update={"witness": None}), function=correct.sarsa)
    for damage in ({"a_next": [9]}, {"gamma": "1/0"}, {"rewards": ["0", "0"]}, {"q_next": None}):
        witness = result.witness.model_copy(update={"inputs": result.witness.inputs | damage})
        with pytest.raises(InputError, match="not an input of sarsa-target"):
            replay_audit(result.model_copy(update={"witness": witness}), function=correct.sarsa)
