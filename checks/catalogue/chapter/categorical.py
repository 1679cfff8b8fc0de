"""Sections 6.3 and 6.10: categorical temporal-difference learning."""

from collections.abc import Sequence
from fractions import Fraction as F

import numpy as np
from hypothesis import strategies as st

from tdcheck.algorithms.exact import ExactLearner
from tdcheck.algorithms.rules.categorical import gathered_ctd
from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, claim, equal
from tdcheck.checks.catalogue.shared.assumptions import (
    DISCOUNTED,
    EVEN,
    ON_ATOMS,
    ON_POLICY,
    PREDICTABLE,
    ROBBINS_MONRO,
    STEPS_AT_MOST_ONE,
)
from tdcheck.checks.catalogue.shared.cases import CATEGORICAL_CASES, categorical_table
from tdcheck.checks.catalogue.shared.distributional import (
    cramer_gap,
    ctd_mean_targets,
    fixed_point_is_kept,
    projected_operator,
)
from tdcheck.checks.catalogue.shared.models import PAIR
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.proofs.algorithm_arguments import PROPOSITION_6_2, THEOREM_6_12
from tdcheck.checks.proofs.distributions import prove_mixtures
from tdcheck.checks.proofs.proving import proof_size, prove
from tdcheck.checks.proofs.steps import argued
from tdcheck.checks.proofs.updates import prove_update
from tdcheck.checks.strategies import (
    Rows,
    cases,
    categorical_tables,
    chains,
    rationals,
    step_sizes,
    supports,
)
from tdcheck.theory import Model, Outcome, Uniform, chain_of
from tdcheck.theory.models.builtin import coin
from tdcheck.theory.operators.categorical import cdf

EDGES = chain_of(
    [
        [Outcome(F(1, 4), F(0), 0), Outcome(F(1, 4), F(5), 1), Outcome(F(1, 2), F(1), None)],
        [Outcome(F(1, 3), F(-4), 0), Outcome(F(1, 3), F(1, 2), 1), Outcome(F(1, 3), F(-3), None)],
    ],
    F(1, 2),
    name="targets on, between and outside the atoms",
)


def projection_commutes(chain: Model, support: Sequence[F], eta: Rows) -> Comparison:
    operator = projected_operator(chain, support, eta)
    return equal(ctd_mean_targets(chain, support, eta), operator, ("CTD's mean target", "Π_C T^πη"))


@claim(
    "prop-6.2",
    "The categorical target is unbiased",
    source="Chapter, Proposition 6.2",
    assumptions=[EVEN],
    uses=["eq-6.10"],
    idea="Each projected probability is the mean of a fixed kernel, and means of means commute.",
)
def categorical_target_is_unbiased(trial: Trial) -> Findings:
    r"""$(\Pi_C T^\pi \eta)(x) = \mathbb{E}[\Pi_C (b_{R,\gamma})_\# \eta(X') \mid X = x]$."""
    yield from argued(trial, PROPOSITION_6_2)
    yield prove_update(trial, "ctd")
    yield prove_update(trial, "ctd", gathered_ctd)
    yield prove_mixtures(trial)
    yield trial.for_all(projection_commutes, "generated chains and supports", CATEGORICAL_CASES)
    yield trial.example(
        projection_commutes,
        "targets on atoms, outside the support at both ends, and terminal",
        chain=EDGES,
        support=[F(0), F(1), F(2)],
        eta=[[F(1, 2), F(1, 3), F(1, 6)], [F(1, 7), F(2, 7), F(4, 7)]],
    )


def cdf_is_affine(pair: Rows, alpha: F) -> Comparison:
    p, q = np.array(pair)
    mixed = alpha * np.array(cdf(p)) + (1 - alpha) * np.array(cdf(q))
    return all_of(
        [
            equal(
                cdf(alpha * p + (1 - alpha) * q), mixed, ("ℐ of the mixture", "the mixture of ℐ")
            ),
            equal(np.diff(cdf(p), prepend=0), p, ("the jumps of ℐ(η)", "η")),
        ]
    )


@claim(
    "lemma-6.11",
    "The map to CDF values is affine",
    source="Chapter, Lemma 6.11",
    idea="A value of the distribution function is a sum of probabilities.",
)
def cdf_map_is_affine(trial: Trial) -> Findings:
    r"""$\mathcal{I}(\alpha\eta + (1-\alpha)\eta') = \alpha\mathcal{I}(\eta) +
    (1-\alpha)\mathcal{I}(\eta')$, where $\mathcal{I}$ lists the distribution function at the
    atoms."""
    m = proof_size(trial)
    yield prove(
        trial,
        cdf_is_affine,
        f"all weights and all pairs of vectors; fixed: {m} atoms",
        lambda s: {"pair": s.reals("p", 2, m), "alpha": s.real("α")},
        part=f"the case of {m} atoms",
        size=m,
    )
    pairs = st.integers(2, 8).flatmap(lambda atoms: categorical_tables(2, atoms))
    yield trial.for_all(
        cdf_is_affine, "pairs of distributions", cases(pair=pairs, alpha=step_sizes())
    )


def two_atoms_are_td(V: F, reward: F, alpha: F) -> Comparison:
    """This carries TD's counterexamples on a coin over to CTD."""
    td = ExactLearner(setup_for(coin(), "td", "1"), [[V]])
    ctd = ExactLearner(setup_for(coin(), "ctd", "1", support=(0, 1), atoms=2), [[1 - V, V]])
    for learner in td, ctd:
        learner.feed(learner.step(0, 0, reward=reward), alpha)
    return equal(ctd.table[0, 1], td.table[0, 0], ("CTD's probability of 1", "TD's value"))


def contracts_on_any_atoms(
    chain: Model, support: Sequence[F], first: Rows, second: Rows
) -> Comparison:
    """Of theory's operator: the compiled rule takes even atoms only."""
    p, q = (projected_operator(chain, support, eta) for eta in (first, second))
    bound = chain.discount * cramer_gap(first, second, support)
    return at_most(cramer_gap(p, q, support), bound, ("ℓ₂² of the images", "γ·ℓ₂² before"))


TWO_ATOMS = "there are at least two atoms"
REMARKS = {
    ROBBINS_MONRO: "With the atoms 0 and 1, and rewards of 0 or 1 that end the episode, CTD's "
    "probability of 1 is TD's value after every update. So thm-6.9/constant-step breaks CTD too. "
    "And as in thm-6.9/unvisited-state, a state without updates keeps its first estimate.",
    PREDICTABLE: "On a coin CTD is TD, so thm-6.9/peeking-step breaks it too.",
    ON_POLICY: "On last rewards of 0 or 1 CTD is TD, so thm-6.10/other-policy breaks it too.",
    STEPS_AT_MOST_ONE: "This keeps the iterates distributions, but the limit does not need it. "
    "Only finitely many steps exceed 1, and the operator contracts on signed weights with the sum "
    "1 too.",
    EVEN: "There is no counterexample: this only shortens the proof. On any atoms the projection "
    "is orthogonal in the Cramér distance, so the operator still contracts. That distance becomes "
    "a Euclidean norm with the gaps as weights, and Theorem 6.9 allows any norm.",
    TWO_ATOMS: "There is no counterexample: one atom carries just one distribution, so nothing is "
    "left to learn. The proof needs a second atom only to speak of the gap between them.",
}


@claim(
    "thm-6.12",
    "CTD converges",
    source="Chapter, Theorem 6.12",
    assumptions=[*ON_ATOMS, TWO_ATOMS, ON_POLICY, DISCOUNTED],
    remarks=REMARKS,
    uses=["thm-6.9", "prop-6.2", "lemma-6.11", "categorical-contraction", "isometry"],
    idea="In CDF coordinates CTD is the template: the Cramér distance becomes a Euclidean norm, "
    "in which the operator contracts, and the noise is bounded because probabilities are.",
)
def ctd_converges(trial: Trial) -> Findings:
    r"""Categorical TD converges with probability 1, in the Cramér distance, to the fixed point
    $\hat\eta_C^\pi$ of $\Pi_C T^\pi$."""
    yield from argued(trial, THEOREM_6_12)
    generated = cases(chain=chains(), support=supports(atoms=4))
    yield trial.for_all(fixed_point_is_kept, "generated chains and supports", generated, share=0.5)
    update = cases(V=rationals(0, 1), reward=rationals(0, 1), alpha=step_sizes())
    yield trial.for_all(two_atoms_are_td, "updates on two atoms, which are TD's", update, share=0.3)
    uneven = st.lists(rationals(), min_size=3, max_size=5, unique=True).map(sorted)
    generated = cases(
        chain=chains(), support=uneven, first=categorical_table, second=categorical_table
    )
    yield trial.for_all(
        contracts_on_any_atoms,
        "unevenly spaced atoms, where the operator contracts too",
        generated,
        share=0.3,
    )
    spread = chain_of([[Outcome(F(1), Uniform(F(-1), F(2)), 0)]], F(1, 2), name="a uniform loop")
    for chain, source, size, atoms, support in [
        (EDGES, "iid", "4/(k+4)", 3, (0, 2)),
        (PAIR, "online", "4/(k+4)", 7, (-1, 2)),
        (PAIR, "round-robin", "2/(n+2)", 2, (-1, 1)),
        (EDGES, "prioritised", "2/(n+2)", 17, (-2, 3)),
        (spread, "iid", "2/(n+2)", 5, (-1, 3)),
    ]:
        setup = setup_for(
            chain, "ctd", size, source=source, atoms=atoms, support=support, initial="1/3"
        )
        yield trial.converges(setup, steps=2**13, resolution=1 / 12, about=chain.name)
