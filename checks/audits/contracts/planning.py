"""The contract for a solver of known models, whose answers come from the exact engine."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, takewhile
from typing import Any

import numpy as np

from tdcheck.checks.audits.answers import Answers, Call, Grading, within
from tdcheck.checks.audits.arguments import Argument, AuditInput, Values, largest
from tdcheck.checks.audits.contract import Contract, Draw
from tdcheck.checks.audits.probing import Probe
from tdcheck.checks.audits.styles import Dyadic, Sizes
from tdcheck.theory.fixed_points.control import optimal_values
from tdcheck.theory.model import Model, Outcome, uniform_policy

ARGUMENTS = (
    Argument("P", "ASS", "law", "P[a, s, t] is the chance that action a leads from s to t"),
    Argument("R", "SA", "real", "the expected reward"),
    Argument("gamma", "", "chance", "the discount, above 0 and below 1"),
)
GRAIN = 2**20
"""Probabilities are multiples of 1/GRAIN, so that each law sums to exactly 1, in float32 too."""
BELLMAN = "V = max(R + gamma * sum(P * swap_axes(output, S, J), J), A)"
"""An equation that the function's own output should meet."""


def solved(x: Values, grading: Grading) -> Answers:
    """V*, within (S + 8)·ε·max|R|/(1 − γ)².

    A backup has S + 8 roundings at the scale max|R|/(1 − γ), and a table that a backup moves by
    at most d is within d/(1 − γ) of V*.
    """
    P, R, gamma = x["P"], x["R"], x["gamma"]
    count, width = R.shape
    laws = tuple(
        tuple(Outcome(p, R[s, a], t) for t, p in enumerate(P[a, s]) if p)
        for s, a in np.ndindex(R.shape)
    )
    states, actions = tuple(map(str, range(count))), (tuple(map(str, range(width))),) * count
    start = (Fraction(1, count),) * count
    Q = optimal_values(Model(states, actions, laws, gamma, start, uniform_policy(actions)))
    bound = (count + 8) * grading.eps * largest(R.flat) / (1 - gamma) ** 2
    return [[within([max(Q[s * width : (s + 1) * width])], bound)] for s in range(count)]


def _proper(x: Values) -> Values:
    P = np.floor(x["P"].astype(float) * GRAIN) / GRAIN
    likeliest = np.eye(P.shape[-1])[P.argmax(axis=-1)]
    gamma = x["gamma"] if x["gamma"] < 1 else 1 / 2
    return {"P": P + likeliest * (1 - P.sum(axis=-1, keepdims=True)), "gamma": gamma}


def _states(sizes: Sizes, pins: Values) -> Sizes:
    states = min(sizes["M"], 12 if sizes["M"] < 100 else 40)
    return {"S": states, "A": min(sizes["A"], 40, max(2, 1000 // states**2))}


def long_horizons(draw: Draw) -> Iterator[AuditInput]:
    """Discounts near 1, and a corridor that pays only at its far end, unless one leaves early.

    They are few, since value iteration takes thousands of sweeps on each.
    """
    for gamma in (0.99, 0.999):
        yield draw(Dyadic, {"S": 3, "A": 2}).replaced(gamma=gamma)
    case = draw(Dyadic, {"S": 130, "A": 2})
    stay, R = np.eye(case.sizes["S"]), np.zeros((case.sizes["S"], 2))
    onward = np.vstack([stay[1:], stay[-1:]])
    R[:, 0], R[-1, 1] = 1 / 8, 1
    yield case.replaced(P=[stay, onward], R=R, gamma=127 / 128)


def _may_be_unfinished(call: Call) -> bool:
    """Whether sweeps may have run out: the horizon is long, or the output too large for values."""
    x, V = call.case.arrays, call.array
    most = abs(x["R"]).max() / (1 - x["gamma"])
    return bool(x["gamma"] > 0.95 or (V is not None and not (abs(V) <= 1.01 * most).all()))


def _action_values(call: Call, V: Any, states: int | slice = slice(None)) -> Any:
    x = call.case.arrays
    return x["R"][states] + float(x["gamma"]) * (x["P"][:, states] @ V).T


def _gaps(call: Call) -> Any:
    """Each action's backup of the output, less the output. It is 0 if below 1e-5 of the scale."""
    V: Any = call.array
    gaps = _action_values(call, V) - V[:, None]
    return np.where(abs(gaps) <= 1e-5 * (abs(V).max() + abs(call.case.arrays["R"]).max()), 0, gaps)


def _sweeps(call: Call, in_place: bool) -> tuple[int, float] | None:
    """The sweep from 0 at which value iteration passes through this output, and its change."""
    output: Any = call.array
    V, gamma = np.zeros(len(output)), float(call.case.arrays["gamma"])
    for count in range(1, 10_000):
        before = V.copy()
        for states in range(len(V)) if in_place else [slice(None)]:
            V[states] = _action_values(call, V, states).max(axis=-1)
        change, left = abs(V - before).max(), (abs(V - output) - 1e-6 * abs(output)).max()
        if left <= 0:
            return count, change
        if left > change / (1 - gamma):  # Sweeps contract, so all the rest move it less than that.
            break
    return None


def _residual(probe: Probe) -> Iterator[str]:
    """Whether the output is that of a worse policy, or of too few sweeps."""
    calls = (probe.witness, *probe.samples)
    if any(map(probe.judge.flaw, calls)):
        return
    failed = [call for call in calls if probe.judge.problem(call)]
    gaps = _gaps(probe.witness)
    policies = sum((_gaps(call) == 0).any(axis=1).all() for call in failed)
    if gaps.max() > 0 and (gaps == 0).any(axis=1).all() and 2 * policies > len(failed):
        state, better = np.unravel_index(gaps.argmax(), gaps.shape)
        yield (
            f"It returns the values of the policy {abs(gaps).argmin(axis=1).tolist()}, which is "
            f"not optimal: in state {state}, action {better} is better."
        )
    for in_place, words in (False, ""), (True, " in place"):
        stops = list(takewhile(bool, (_sweeps(call, in_place) for call in failed[:8])))
        if len(stops) == len(failed[:8]) and gaps.max(axis=1).any():
            counts, changes = np.transpose(list(filter(None, stops)))
            when = " to ".join(f"{n:.0f}" for n in sorted({min(counts), max(counts)}))
            yield (
                f"On {len(stops)} failing inputs, it is value iteration{words} from 0, stopped "
                f"after sweep {when}, which moved a value by up to {max(changes):.2g}."
            )


def _nearly_right(probe: Probe) -> Iterator[str]:
    """Whether each error is under 5% of the values, or of 1. A small residual would not show it."""
    worst = 0.0
    for call in filter(probe.judge.problem, chain([probe.witness], probe.calls())):
        due = np.array(
            [a.values[0] for (a,) in probe.judge.answers(call.case, probe.loosest)], float
        )
        error = np.inf if probe.judge.flaw(call) else abs(call.array - due).max()
        if error > max(abs(due).max(), 1) / 20:
            return
        worst = max(worst, error)
    yield (
        f"Where it fails on small inputs, it is off by up to {worst:.2g}. If it is meant to be "
        "approximate, state its accuracy with --within."
    )


CONTRACTS = (
    Contract(
        "optimal-values",
        ARGUMENTS,
        "S",
        "The optimal values: V[s] = max over a of R[s, a] + gamma·Σ P[a, s, t]·V[t].",
        solved,
        excused=_may_be_unfinished,
        formulas=(BELLMAN,),
        axis_names={"S": "states"},
        resize=_states,
        redraw=lambda x, style: {"gamma": style.pick([0.25, 0.5, 0.5, 0.75, 0.75, 0.9])},
        repair=_proper,
        stages={"long-horizon": long_horizons},
        remarks=(_residual, _nearly_right),
        approximate=True,
    ),
)
