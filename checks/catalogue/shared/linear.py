"""Models with features, and what the claims about linear methods compare."""

from dataclasses import replace
from fractions import Fraction as F
from typing import Any

from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from tdcheck.algorithms.setups import Setup
from tdcheck.checks import Comparison, equal, less
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.dynamics.derivation import derive
from tdcheck.checks.pairings.linear_setups import linear_setup_of
from tdcheck.checks.strategies import Case, Rows, models, tables
from tdcheck.theory import load
from tdcheck.theory.dynamics import MeanUpdate, mean_update, stability
from tdcheck.theory.exact import matrices
from tdcheck.theory.exact.polynomials import hurwitz_matrix
from tdcheck.theory.model import Model, Outcome, merged
from tdcheck.theory.models.features import load_features

ON_POLICY = "states are updated as often as the policy visits them"
ERGODIC = "the states form an irreducible, aperiodic Markov chain"
COVERING = "the behaviour takes every action that the policy takes"
JUMP = F(1, 8)


def ergodic(model: Model) -> Model:
    """Any action may also stay, or go on to the next state in a ring."""
    size = len(model.states)
    laws = [
        [*(o._replace(probability=(1 - 2 * JUMP) * o.probability) for o in model.outcomes[e])]
        + [Outcome(JUMP, F(0), y) for y in (x, (x + 1) % size)]
        for x in range(size)
        for e in model.pairs(x)
    ]
    return replace(model, outcomes=tuple(map(merged, laws)))


def ergodic_models(*, actions: int = 2, ending: bool = True) -> SearchStrategy[Model]:
    return models(actions=actions, outcomes=2, ending=ending).map(ergodic)


def some_features(case: Case) -> SearchStrategy[Rows]:
    """Up to three, often dependent. The first state has the first, so not all are zero."""
    states = len(case["model"].states)
    drawn = st.integers(1, 3).flatmap(lambda size: tables(states, size))
    return drawn.map(lambda rows: [[rows[0][0] or F(1), *rows[0][1:]], *rows[1:]])


def bairds_case() -> Case:
    model = load("baird")
    features = load_features(model, "baird").dense()
    return {"model": model, "features": features, "behaviour": model.policies["behaviour"]}


def linear_run(model: Model, algorithm: str, features: Rows, size: str, **options: Any) -> Setup:
    named = dict(zip(model.states, features, strict=True))
    return setup_for(model, algorithm, size, features=named, **options)


def mean_of_code(model: Model, algorithm: str, features: Rows, **options: Any) -> MeanUpdate:
    """A and b, from running the algorithm's update on unknowns."""
    setup = linear_run(model, algorithm, features, "1", **options)
    return derive(setup, linear_setup_of(setup)).update


def follows_the_formulas(
    model: Model, algorithm: str, features: Rows, **options: Any
) -> Comparison:
    found = mean_of_code(model, algorithm, features, **options)
    stated = mean_update(linear_setup_of(linear_run(model, algorithm, features, "1", **options)))
    return equal([found.A, found.b], [stated.A, stated.b], ("the code's A and b", "the formulas'"))


def leading_minors(M: matrices.Matrix) -> list[F]:
    rows = matrices.rows_of(M)
    corners = (matrices.matrix(row[:k] for row in rows[:k]) for k in range(1, len(rows) + 1))
    return [matrices.fraction(corner.det()) for corner in corners]


def is_stable(update: MeanUpdate) -> Comparison:
    """Hurwitz's criterion, on the span of the features. `stability` must say the same."""
    minors = leading_minors(hurwitz_matrix(update.span().restricted(matrices.matrix(update.A))))
    if stability(update).stable != (min(minors) > 0):
        raise ArithmeticError("Lyapunov's certificate and Hurwitz's criterion disagree")
    working = [
        f"A = {written(update.A)}",
        "Its eigenvalues have positive real parts just if its Hurwitz determinants are positive.",
    ]
    return less(0, minors, ("zero", "the Hurwitz determinants"), working)


def is_positive_definite(update: MeanUpdate) -> Comparison:
    """Sylvester's criterion for A + Aᵀ, on the span of the features."""
    basis, A = update.span().basis, matrices.matrix(update.A)
    minors = leading_minors(basis.transpose() * (A + A.transpose()) * basis)
    return less(0, minors, ("zero", "the leading minors of A + Aᵀ"), [f"A = {written(update.A)}"])
