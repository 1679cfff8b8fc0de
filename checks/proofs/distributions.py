"""Statements about the categorical and quantile rules, proved of their code."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tdcheck.checks.counterexamples.comparisons import Comparison, all_of, at_most, equal
from tdcheck.checks.gathering import Gatherer
from tdcheck.checks.proofs.proving import Unknowns, proof_size, prove
from tdcheck.checks.proofs.scenes import Scene, on_chain, scene_target
from tdcheck.checks.proofs.updates import on_any_support
from tdcheck.checks.results.records import Evidence
from tdcheck.checks.windows import expected_target
from tdcheck.theory.model import Model
from tdcheck.theory.operators.backups import Number, Row, Table
from tdcheck.theory.operators.categorical import even_support, kernel, project
from tdcheck.theory.operators.quantile import levels, target_law


def any_support(s: Unknowns, atoms: int) -> Row:
    return [s.real("low") + i * s.positive("stride") for i in range(atoms)]


def _ctd_target(support: Row, p: Row, reward: Number, discount: Number, ends: bool) -> Row:
    scene = Scene(1, 1, [0, None if ends else 0], [0])._asdict()
    return scene_target("ctd", [p], scene, [reward], discount, support=support, atoms=len(p))


def _any_transition(s: Unknowns, atoms: int) -> dict[str, Any]:
    rewards, discount, ends = s.reals("r", 1), s.unit("γ"), s.choice([False, True])
    support = on_any_support(s, atoms, rewards, discount, 0 if ends else discount)
    return {"support": support, "reward": rewards[0], "discount": discount, "ends": ends}


def has_the_coefficients(found: Row, atoms: Sequence[Number], p: Row, moved: Row) -> Comparison:
    """A target of CTD is eq. 6.10, for the probabilities p at the locations `moved`."""
    zeta = np.array([[kernel(atoms, i, z) for z in moved] for i in range(len(p))], object)
    clipped = [min(max(z, atoms[0]), atoms[-1]) for z in moved]
    target = np.array(found)
    return all_of(
        [
            equal(sum(target), 1, ("the total mass", "one")),
            equal(target @ atoms, np.array(p) @ clipped, ("its mean", "E clip(r + γZ)")),
            equal(target, zeta @ p, ("CTD's target", "Σⱼ ζᵢⱼ pⱼ")),
        ]
    )


def target_has_the_coefficients(
    support: Row, p: Row, reward: Number, discount: Number, ends: bool
) -> Comparison:
    atoms = even_support(support[0], support[1], len(p))
    moved = [reward + (0 if ends else discount) * atom for atom in atoms]
    return has_the_coefficients(_ctd_target(support, p, reward, discount, ends), atoms, p, moved)


def prove_coefficients(trial: Gatherer) -> Evidence:
    m = proof_size(trial)
    scope = (
        "the coefficients, mass and mean of CTD's target, for all rewards, γ in [0, 1], even "
        f"supports and probabilities, terminal or not; fixed: {m} atoms"
    )
    return prove(
        trial,
        target_has_the_coefficients,
        scope,
        lambda s: {**_any_transition(s, m), "p": s.weights("p", m)},
        part=f"the case of {m} atoms",
        size=m,
    )


def target_is_a_distribution(atoms: int, **transition: Any) -> Comparison:
    """From each point mass. Any other distribution is a mixture of those, and so is its target."""
    targets = np.array([_ctd_target(p=list(p), **transition) for p in np.eye(atoms, dtype=object)])
    return all_of(
        [
            at_most(0, targets, ("zero", "the probabilities of the targets")),
            equal(targets.sum(axis=1), [1] * atoms, ("their sums", "one")),
        ]
    )


def prove_targets_are_distributions(trial: Gatherer) -> Evidence:
    m = proof_size(trial)
    scope = (
        "CTD's target from each atom is a distribution, so its iterates are mixtures of "
        f"distributions, for all rewards, γ in [0, 1] and even supports; fixed: {m} atoms"
    )
    return prove(
        trial,
        target_is_a_distribution,
        scope,
        lambda s: {**_any_transition(s, m), "atoms": m},
        part=f"CTD's target on {m} atoms",
        size=m,
    )


def projection_is_linear(support: Row, points: Row, masses: Row) -> Comparison:
    apart = np.array([project([(z, 1)], support) for z in points], object)
    whole = project(zip(points, masses, strict=True), support)
    return equal(whole, np.array(masses) @ apart, ("Π_C of the mixture", "the mixture of Π_C"))


def prove_mixtures(trial: Gatherer) -> Evidence:
    m = proof_size(trial)

    def inputs(s: Unknowns) -> dict[str, Any]:
        points = [s.real("low") + s.positive("stride") * u for u in s.reals("u", 2)]
        return {"support": any_support(s, m), "points": points, "masses": s.reals("q", 2)}

    scope = f"Π_C commutes with mixing any two points, on any even support; fixed: {m} atoms"
    return prove(
        trial,
        projection_is_linear,
        scope,
        inputs,
        part=f"mixtures of two points on {m} atoms",
        size=m,
    )


def shortfall(chain: Model, theta: Table, x: int) -> Row:
    """τᵢ − P(Z < θᵢ(x)), where Z has the law (T^πη)(x)."""
    law, locations = target_law(chain, theta, x), zip(levels(len(theta[x])), theta[x], strict=True)
    return [tau - sum(mass * (z < location) for z, mass in law) for tau, location in locations]


def mean_move_is_the_drift(
    algorithm: str, chances: Row, rewards: Row, discount: Number, theta: list[Row]
) -> Comparison:
    setup = on_chain(algorithm, len(theta), chances, rewards, discount, atoms=len(theta[0]))
    drift = shortfall(setup.model, theta, 0)
    moves = np.array(expected_target(setup, theta, 0)) - theta[0]
    return equal(moves, drift, (f"the mean move of {algorithm}", "τ − P(R + γθ_J(X′) < θ)"))


def prove_mean_drift(trial: Gatherer) -> Evidence:
    m = proof_size(trial)

    def inputs(s: Unknowns) -> dict[str, Any]:
        return {
            "algorithm": s.choice(["qtd", "qtd-sampled"]),
            "chances": s.weights("p", 3),
            "rewards": s.reals("r", 3),
            "discount": s.real("γ"),
            "theta": s.reals("θ", 2, m),
        }

    scope = (
        "the mean move of qtd and of qtd-sampled, for all probabilities, rewards, γ and locations; "
        f"fixed: {m} quantiles, and three outcomes: to stay, to move and to end"
    )
    return prove(
        trial, mean_move_is_the_drift, scope, inputs, part=f"the mean move of {m} quantiles", size=m
    )
