"""rlax's own functions, through the wrappers in examples/."""

import runpy
from pathlib import Path

import pytest

from tdcheck.checks.audits.answers import GUARD_WORDING
from tdcheck.checks.audits.auditing import audit

EXAMPLE = Path(__file__).parents[3] / "examples" / "audit_rlax.py"

pytestmark = pytest.mark.filterwarnings("ignore:Rlax:PendingDeprecationWarning")


@pytest.fixture(scope="module")
def wrappers():
    pytest.importorskip("rlax")
    import jax

    # Each shape is compiled for a few calls, so compiling is most of the time.
    jax.config.update("jax_disable_most_optimizations", True)
    yield runpy.run_path(str(EXAMPLE))
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.mark.parametrize(
    ("contract", "conventions"),
    [
        ("categorical-projection", []),
        ("categorical-loss", []),
        ("quantile-gradient", ["kappa is fixed at 1"]),
        ("q-learning-target", []),
        ("expected-sarsa-target", []),
        ("double-q-target", ["ties go to the first action"]),
        ("n-step-returns", []),
        ("lambda-returns", []),
        ("gae", []),
        ("retrace-returns", [GUARD_WORDING["guard-1e-8"]]),
    ],
)
def test_rlax_keeps_the_contract(wrappers, contract, conventions):
    result = audit(wrappers[contract.replace("-", "_")], contract, dtype="float32", timeout=60)
    assert (result.outcome, result.conventions) == ("holds", conventions)


def test_a_wrapper_that_forgets_truncation_is_caught(wrappers):
    def forgetful(rewards, next_values, terminated, gamma, lam):
        never = terminated & False
        return wrappers["lambda_returns"](rewards, next_values, terminated, never, gamma, lam)

    assert audit(forgetful, "lambda-returns", timeout=60).fault == "window-crosses-episodes"


def test_v_trace_holds_at_its_own_cap(wrappers):
    result = audit(wrappers["v_trace"], "v-trace", fix="c_bar=1", dtype="float32", timeout=60)
    assert result.outcome == "holds"


@pytest.mark.usefixtures("no_hints")
def test_a_padded_spacing_is_caught(wrappers):
    result = audit(wrappers["two_hot"], "two-hot", dtype="float32", atoms=2, timeout=60)
    assert result.witness.problem == "wrong value"
