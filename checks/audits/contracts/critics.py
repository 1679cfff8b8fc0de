"""The contracts for targets from several critics: SAC's and TD3's, and TQC's."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from tdcheck.checks.audits.answers import Answer, Answers, Grading, within
from tdcheck.checks.audits.arguments import Argument, Values, largest
from tdcheck.checks.audits.contract import Contract
from tdcheck.checks.audits.contracts import steps
from tdcheck.checks.audits.probing import Probe
from tdcheck.checks.audits.styles import Sizes
from tdcheck.theory.operators import critics
from tdcheck.theory.operators.backups import Number, Row

Q_NEXT = Argument("q_next", "BC", "real", "each critic's value of the next state and action")
LOG_PROBS = Argument("log_probs", "B", "logit", "the log-density of the next action")
ALPHA = Argument("alpha", "", "width", "the weight of the entropy")
NEXT_QUANTILES = Argument("next_quantiles", "BCN", "real", "each critic's quantiles, not sorted")
DROP = Argument("drop", "", "natural", "int: how many quantiles to drop for each critic")

TRUNCATION = """
    kept = keep(sort(pooled(next_quantiles), L), C * N - C * drop, L)
    target = rewards + discounts * kept"""
PER_CRITIC = {
    "keep(sort(pooled(next_quantiles), L), C * N - C * drop, L)": (
        "pooled(keep(sort(next_quantiles, N), N - drop, N))"
    )
}
HINTS = steps.HINTS | {
    "truncated-per-critic": "Each critic loses its own greatest quantiles. Pool them first."
}


def soft_target(x: Values, grading: Grading) -> Answers:
    """12 roundings at the scale |r| + max|Q| + α|log π|."""

    def answer(r: Number, discount: Number, q: Row, log_prob: Number) -> Answer:
        bonus = -x["alpha"] * log_prob
        bound = 12 * grading.eps * (abs(r) + largest(q) + abs(bonus))
        return within([critics.soft_target(r, discount, q, bonus)], bound)

    rows = zip(x["rewards"], steps.discounts(x), x["q_next"], x["log_probs"], strict=True)
    return [[answer(*row)] for row in rows]


def truncated_target(x: Values, grading: Grading) -> Answers:
    """8 roundings at the scale |r| + max|z|. Sorting moves no number further than its error."""

    def answer(r: Number, discount: Number, z: Any) -> Answer:
        bound = 8 * grading.eps * (abs(r) + largest(z.flat))
        return within(critics.truncated_targets(r, discount, z, x["drop"]), bound)

    rows = zip(x["rewards"], x["discounts"], x["next_quantiles"], strict=True)
    return [[answer(*row)] for row in rows]


def _ranks_kept(probe: Probe) -> Iterator[str]:
    """Which quantiles the outputs come from, on a failed input where that is plain."""
    for call in sorted(probe.samples, key=lambda call: call.case.count):
        x, output = call.case.arrays, call.array
        if output is None or output.ndim != 2 or not len(output) or not probe.judge.problem(call):
            continue
        table = x["next_quantiles"][0]
        order = np.argsort(table, axis=None)
        same = np.isclose(
            output[0, :, None], x["rewards"][0] + x["discounts"][0] * table.flat[order], atol=0
        )
        ranks, due = same.argmax(axis=1), call.case.sizes["C"] * (table.shape[1] - x["drop"])
        if (same.sum(axis=1) == 1).all() and table.size <= 16 and ranks.tolist() != [*range(due)]:
            lost = [list(divmod(i, table.shape[1])) for i in np.delete(order, ranks).tolist()]
            yield (
                f"With {len(table)} critics, {table.shape[1]} quantiles and drop = {x['drop']}, it "
                f"kept those ranked {(ranks + 1).tolist()} from the least, not 1 to {due}. It "
                f"dropped, as [critic, quantile], {sorted(lost)}."
            )


def _without_entropy(taken: Collection[str]) -> Values:
    return {} if "alpha" in taken or "log_probs" in taken else {"alpha": 0}


def _ensemble(sizes: Sizes, pins: Values) -> Sizes:
    return {"C": min(sizes["A"], 10), "N": sizes["N"] + int(pins.get("drop", 0))}


CONTRACTS = (
    Contract(
        "soft-target",
        (steps.REWARDS, *steps.FLAGS, Q_NEXT, LOG_PROBS, ALPHA),
        "B",
        "reward + gamma·(min(q_next) − alpha·log_probs), or the reward alone if terminated. "
        "For TD3, take neither log_probs nor alpha.",
        soft_target,
        formulas=("target = rewards + gamma * ~terminated * min(q_next, C)",),
        rewrites={"log_probs": {"min(q_next, C)": "(min(q_next, C) - alpha * log_probs)"}},
        faults=steps.FLAG_FAULTS,
        hints=steps.HINTS,
        axis_names={"C": "critics"},
        resize=lambda sizes, pins: {"C": min(sizes["A"], 20)},
        implied=_without_entropy,
    ),
    Contract(
        "truncated-quantile-target",
        (steps.REWARDS, steps.DISCOUNTS, NEXT_QUANTILES, DROP),
        "BL",
        "reward + discount·z, in any order, for the C·(N − drop) least quantiles z of all the "
        "critics together.",
        truncated_target,
        formulas=(TRUNCATION,),
        faults=(*steps.DISCOUNT_FAULTS, ("truncated-per-critic", PER_CRITIC)),
        hints=HINTS,
        axis_names={"C": "critics", "L": "the quantiles that are left"},
        resize=_ensemble,
        derived=lambda case: {"L": case.sizes["C"] * (case.sizes["N"] - case.exact["drop"])},
        redraw=lambda x, style: {"drop": style.pick([0, 1, 1, 2, 2, 5, style.sizes["N"] // 2])},
        repair=lambda x: {"drop": np.minimum(x["drop"], x["next_quantiles"].shape[2] - 1)},
        remarks=(_ranks_kept,),
        any_order=True,
    ),
)
