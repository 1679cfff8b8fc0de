"""The categorical contracts: C51's projection, its targets and its loss."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any

import numpy as np

from tdcheck.checks.audits.answers import (
    GUARDS,
    SPACING,
    Answer,
    Answers,
    Grading,
    greedy_answers,
    within,
)
from tdcheck.checks.audits.arguments import Argument, Array, AuditInput, Numbers, Values, largest
from tdcheck.checks.audits.contract import Contract, Fault
from tdcheck.checks.audits.contracts import choices, steps
from tdcheck.checks.audits.grids import mass_bound, overshoots
from tdcheck.checks.audits.probing import Probe
from tdcheck.checks.audits.styles import Dyadic
from tdcheck.theory.operators import categorical, losses
from tdcheck.theory.operators.backups import Number, Row

VALUES = Argument("values", "BK", "real", "the locations to project, in any order")
PROBS = Argument("probs", "BK", "law", "the probability of each location")
ATOMS = Argument("atoms", "K", "grid", "the support, increasing and evenly spaced")
NEXT_PROBS = Argument("next_probs", "BK", "law", "probabilities of the atoms at the next state")
LOGITS = Argument("logits", "BK", "logit", "the prediction, before the softmax")

WORDING = {
    "mean": "a mean over the quantiles or atoms, instead of a sum",
    "divergence": "the KL divergence, which is the cross-entropy less the target's entropy",
}
HINTS = steps.HINTS | {
    "mass-vanishes-on-atom": "Mass vanishes when a location lies exactly on an atom: floor equals "
    "ceiling, so both shares are 0. Give that atom the whole mass.",
    "mass-vanishes-after-clipping": "Mass vanishes at an end of the support: after clipping, floor "
    "equals ceiling, so both shares are 0. Give the end atom the whole mass.",
    "mass-doubles-on-atom": "Mass is counted twice when a location lies exactly on an atom. Give "
    "it to only one of floor and ceiling.",
    "not-clipped": "A location outside the support is not clipped. Move it to the nearer end.",
}


def shifted(x: Values) -> Any:
    """r + γz, for each row and atom."""
    return x["rewards"][:, None] + x["discounts"][:, None] * x["atoms"]


def _project(values: Any, probs: Any, atoms: Any) -> Any:
    return tuple(categorical.project(zip(values, probs, strict=True), list(atoms)))


def projection(x: Values, grading: Grading) -> Answers:
    """Π_C of each row's locations and probabilities."""
    atoms = list(x["atoms"])
    bound = mass_bound(atoms, grading.eps)
    return [
        [within(_project(values, law, atoms), bound + grading.clamped(law))]
        for values, law in zip(x["values"], x["probs"], strict=True)
    ]


def target(x: Values, grading: Grading) -> Answers:
    return projection(x | {"values": shifted(x), "probs": x["next_probs"]}, grading)


def control_target(x: Values, grading: Grading) -> Answers:
    """The target of a greedy action. A mean is K terms that sum to at most max|z|."""
    atoms = list(x["atoms"])
    bound = mass_bound(atoms, grading.eps)
    size = largest(atoms)
    error = (len(atoms) + 8) * grading.eps * size

    def answers(values: Array, laws: Array) -> list[Answer]:
        def projected(action: int) -> Any:
            return _project(values, laws[action], atoms)

        scores = [law @ x["atoms"] for law in laws]
        clamped = max(map(grading.clamped, laws))
        shift = 2 * clamped * size
        return greedy_answers(scores, error + shift, projected, bound + clamped, share=True)

    return [answers(*row) for row in zip(shifted(x), choices.open_to(x, "next_probs"), strict=True)]


def loss(x: Values, grading: Grading) -> Answers:
    rows = zip(*(map(tuple, a) for a in (shifted(x), x["next_probs"], x["logits"])), strict=True)
    return [[_loss(*row, tuple(x["atoms"]), grading._replace(batch=1))] for row in rows]


@lru_cache(maxsize=4096)  # As a witness shrinks, most of its rows stay the same.
def _loss(
    values: Numbers, probs: Numbers, logits: Numbers, atoms: Numbers, grading: Grading
) -> Answer:
    """Σ mᵢsᵢ, for the target m and the surprisals s = −log softmax(logits).

    What one atom of the target gains another loses, so m is off by at most d = 2·`mass_bound` in
    total. That costs d·max|s|, and d·log(K/d) in the entropy. A surprisal has K + 8 roundings at
    the scale 1 + max|logit| + max|s|, and the sum has K more. Our own logarithms are good to 40
    digits, which is 10⁻²⁴ of one rounding.

    A guard may clamp next_probs, the target or the prediction, and renormalise.
    """
    count, rounding = len(atoms), 2 * mass_bound(list(atoms), grading.eps)
    masses = _projected(values, probs, atoms)
    surprisals = _surprisals(logits)
    value = sum(m * s for m, s in zip(masses, surprisals, strict=True) if m)
    worst = largest(surprisals)
    moved = rounding + max(grading.clamped(probs), grading.clamped(masses))
    bound = moved * worst + (2 * count + 8) * grading.eps * (1 + largest(logits) + worst)
    saved = 0
    if grading.guard:
        savings, added = _guarded(logits, grading.guard)
        saved = sum(m * s for m, s in zip(masses, savings, strict=True) if m)
        bound += added
    if "divergence" in grading.convention:
        value -= _entropy(masses)
        bound += moved * losses.log(count / moved) + count * grading.guard
    factor = Fraction(1, count) if "mean" in grading.convention else 1
    return Answer([value], [value - saved - bound], [value + bound]).scaled(factor)


# The conventions of the loss share these parts.
_projected = lru_cache(maxsize=1024)(_project)
_surprisals = lru_cache(maxsize=1024)(losses.surprisals)
_entropy = lru_cache(maxsize=1024)(losses.entropy)


@lru_cache(maxsize=1024)
def _guarded(logits: Numbers, guard: Fraction) -> tuple[Row, Fraction]:
    """The most that a guard c takes off each surprisal −log p, and the most that it adds to any.

    It takes off at most log(1 + c/p), which is below both c/p and log(c/p) + p/c. Only a clamp
    adds: by renormalising, c for each probability that it raises, or 2c by a cap at 1 − c.
    """
    limit, surprisals = -losses.log(guard), _surprisals(logits)
    savings = [
        guard * losses.exp(s) if s <= limit else s - limit + losses.exp(limit - s)
        for s in surprisals
    ]
    return savings, 2 * guard * sum(s > limit for s in surprisals)


_GRID = """
    v_min = first(atoms, K)
    v_max = last(atoms, K)
    spacing = (v_max - v_min) / (K - 1)"""
PROJECTIONS = (
    f"""{_GRID}
    position = clip((values - v_min) / spacing, 0, K - 1)
    lower = floor(position)
    upper = ceil(position)
    lower_share = upper - position + (lower == upper)
    upper_share = position - lower
    mass = add_at(lower, probs * lower_share, K) + add_at(upper, probs * upper_share, K)""",
    f"""{_GRID}
    position = (clip(values, v_min, v_max) - v_min) / spacing
    lower = clip(index_below(position), 0, K - 2)
    share = position - lower
    mass = add_at(lower, probs * (1 - share), K) + add_at(lower + 1, probs * share, K)""",
    f"""{_GRID}
    distance = abs(swap_axes(clip(values, v_min, v_max), K, J) - atoms)
    mass = sum(swap_axes(probs, K, J) * maximum(1 - distance / spacing, 0), J)""",
)
_SHIFT = "\n    values = rewards + discounts * atoms"
_STEPS = [_SHIFT + text for text in ("\n    mass = project(values, probs, atoms, K)", *PROJECTIONS)]
TARGETS = tuple(text.replace("probs", "next_probs") for text in _STEPS)
_CHOICE = """
    scores = sum(next_probs * atoms, K)
    probs = take(next_probs, argmax(scores, A), A)"""
_LOSSES = [text + "\n    loss = -sum(mass * log_softmax(logits, K), K)" for text in TARGETS]
_GUARDED_LOSS = "\n    loss = -sum(mass * log(softmax(logits, K) + 1e-8), K)"
REWRITES = {
    "divergence": {"-sum(mass * ": "-sum(-mass * log(mass + (mass <= 0)) + mass * "},
    "mean": {"-sum(": "-mean("},
}
_ON_ATOM = " + (lower == upper)"
_BEYOND = "(values < v_min) | (values > v_max)"
FAULTS: tuple[Fault, ...] = (
    ("not-clipped", {"swap_axes(clip(values, v_min, v_max)": "swap_axes(values"}),
    ("mass-vanishes-after-clipping", {_ON_ATOM: f"{_ON_ATOM} * ~({_BEYOND})"}),
    ("mass-vanishes-after-clipping", {_ON_ATOM: f"{_ON_ATOM} * (lower % (K - 1) > 0)"}),
    ("mass-vanishes-on-atom", {_ON_ATOM: f"{_ON_ATOM} * (lower % (K - 1) == 0)"}),
    ("mass-vanishes-on-atom", {_ON_ATOM: ""}),
    ("mass-doubles-on-atom", {_ON_ATOM: " + 2 * (lower == upper)"}),
    *steps.BROADCASTS,
    *steps.DISCOUNT_FAULTS,
)


def _total_mass(probe: Probe) -> Iterator[str]:
    room = probe.case.sizes["K"] * mass_bound(
        list(probe.case.exact["atoms"]), SPACING[probe.case.dtype]
    )
    for row, total in enumerate(map(sum, probe.witness.rows if probe.place else [])):
        if abs(total - 1) > room:
            yield f"output[{row}] sums to {float(total):.7g}, not 1."


def _may_overshoot(case: AuditInput) -> bool:
    """Whether the usual formula can round the index of some location past the last atom."""
    x = case.exact
    top = x["atoms"][-1] - SPACING["float32"] * 8 * largest(x["atoms"])
    locations = x["values"] if "values" in x else shifted(x)
    return overshoots(case.arrays["atoms"]) and locations.max() >= top


def _overshoot(probe: Probe) -> Iterator[str]:
    failures = partial(filter, probe.judge.problem)
    cases = (call.case for call in chain([probe.witness], failures(probe.calls())))
    # The first failure comes twice, and by itself may be at risk by chance.
    if all(map(_may_overshoot, cases)) and len(list(islice(failures(probe.calls()), 3))) == 3:
        yield (
            "It failed only where a location reaches the last atom, and the rounded spacing puts "
            "that atom's index past K − 1. Clip the index, and not only the location."
        )


def two_hot(x: Values, grading: Grading) -> Answers:
    certain = np.ones((len(x["values"]), 1), object)
    return projection(x | {"values": x["values"][:, None], "probs": certain}, grading)


def _aimed_rewards(x: Values, style: Dyadic) -> Values:
    """Each reward carries one of the atoms to a chosen location."""
    carried = x["discounts"] * style.pick(x["atoms"], x["rewards"].shape)
    return {"rewards": style.location(x["rewards"].shape, x["atoms"]) - carried}


def _unit_rewards(x: Values, low: Number, stride: Number) -> Values:
    return {"rewards": (x["rewards"] + (x["discounts"] - 1) * low) / stride}


_on_grid = partial(
    Contract,
    excused=lambda call: call.problem == "exception" and _may_overshoot(call.case),
    rewrites=REWRITES,
    faults=FAULTS,
    hints=HINTS,
    options=(tuple(GUARDS),),
    wording=WORDING,
    least={"K": 2},
)
_with_rewards = partial(
    _on_grid,
    remarks=(_total_mass, _overshoot),
    redraw=_aimed_rewards,
    on_unit_grid=_unit_rewards,
)
_with_values = partial(
    _on_grid,
    remarks=(_total_mass, _overshoot),
    redraw=lambda x, style: {"values": style.location(x["values"].shape, x["atoms"])},
    on_unit_grid=lambda x, low, stride: {"values": (x["values"] - low) / stride},
)
CONTRACTS = (
    _with_values(
        "categorical-projection",
        (VALUES, PROBS, ATOMS),
        "BK",
        "The probabilities of the atoms, once each value is clipped to the support and its mass "
        "is split between its two neighbours.",
        projection,
        formulas=PROJECTIONS,
    ),
    _with_values(
        "two-hot",
        (Argument("values", "B", "real", "the numbers to encode"), ATOMS),
        "BK",
        "Weights on the two atoms around each value, whose mean is that value once it is "
        "clipped to the support.",
        two_hot,
        formulas=tuple(re.sub(r"(swap_axes.probs, K, J.|probs) \* ", "", x) for x in PROJECTIONS),
        options=(),
    ),
    _with_rewards(
        "categorical-target",
        (steps.REWARDS, steps.DISCOUNTS, NEXT_PROBS, ATOMS),
        "BK",
        "The projection of reward + discount·atoms, weighted by next_probs, onto the atoms.",
        target,
        formulas=TARGETS,
    ),
    choices.choosing(
        _with_rewards(
            "categorical-control-target",
            (steps.REWARDS, steps.DISCOUNTS, NEXT_PROBS._replace(axes="BAK"), ATOMS),
            "BK",
            "The projection of reward + discount·atoms, for the action with the greatest mean.",
            control_target,
            formulas=tuple(_CHOICE + text for text in _STEPS),
        ),
        "next_probs",
    ),
    _with_rewards(
        "categorical-loss",
        (steps.REWARDS, steps.DISCOUNTS, NEXT_PROBS, ATOMS, LOGITS),
        "B",
        "The cross-entropy of softmax(logits) against the projected target.",
        loss,
        formulas=(_LOSSES[0], TARGETS[0] + _GUARDED_LOSS, *_LOSSES[1:]),
        remarks=(_overshoot,),
        options=(("mean",), ("divergence",), tuple(GUARDS)),
    ),
)
