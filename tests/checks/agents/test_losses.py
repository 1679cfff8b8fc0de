"""Log-probabilities are told from logits by rounding alone."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from tdcheck.checks.agents.losses import GUARD, target_masses


def read_as_logarithms(values):
    """Whether the target is recovered from the loss −Σ m·values, with a uniform m."""
    masses, zeros = np.full(values.shape, 1 / values.shape[1]), np.zeros(values.shape)
    rows = SimpleNamespace(
        prediction=values.astype(float), gradient=-masses, second=zeros, direction=zeros + 1
    )
    with np.errstate(all="ignore"):
        return np.allclose(target_masses(rows)[1], masses)


@pytest.mark.parametrize("atoms", [2, 51, 501])
def test_logarithms_add_up_to_one_within_rounding_and_a_guard(atoms):
    logits = np.random.default_rng(0).normal(0, 5, (200, atoms)).astype(np.float32)
    assert read_as_logarithms(log_softmax(logits, 1))
    assert read_as_logarithms(np.log(softmax(logits, 1) + np.float32(GUARD)))
    assert not read_as_logarithms(log_softmax(logits, 1) + 2 * atoms * GUARD)
    assert not read_as_logarithms(logits)
