"""Eligibility traces. A step moves each cell by its weight α·e times one error."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tdcheck.checks.agents import readings
from tdcheck.checks.agents.experience import Experience
from tdcheck.checks.agents.inside.twins import NUDGE, Cell
from tdcheck.checks.agents.rows import OWN, Rows
from tdcheck.checks.agents.verdicts import Finding, Verdict, finding

Traces = dict[Cell, float]
States = dict[Cell, int]
MARKS: dict[str, Callable[[float], float]] = {
    "accumulating": lambda trace: trace + 1,
    "replacing": lambda trace: 1,
}


class Update(NamedTuple):
    step: int
    cell: Cell
    weights: dict[Cell, float]
    moves: dict[Cell, float]
    spacing: float

    @property
    def room(self) -> float:
        """For a weight as a share of the step's own. The table's numbers stay below 8."""
        return 64 * self.spacing / NUDGE / abs(self.weights[self.cell]) + 1e-6


class Style(NamedTuple):
    mark: str
    clears: bool
    """Whether a visit clears the traces of the state's other actions."""
    carries: bool
    """Whether traces wrongly outlive their episode."""


def _marked(traces: Traces, cell: Cell, decay: float, style: Style, states: States) -> Traces:
    """The traces after a visit to `cell`."""
    cleared = {c for c in traces if style.clears and c != cell and states[c] == states[cell]}
    kept = {c: decay * trace for c, trace in traces.items() if c not in cleared}
    return kept | {cell: MARKS[style.mark](kept.get(cell, 0))}


def _gives(traces: Traces, update: Update) -> bool:
    """Whether the weights are in proportion to the traces."""
    own = update.weights[update.cell]
    gaps = (
        abs(update.weights.get(cell, 0) / own - traces.get(cell, 0) / traces[update.cell])
        for cell in traces.keys() | update.weights.keys()
    )
    return max(gaps) <= update.room * max(1, *traces.values())


def _misfits(
    updates: list[Update], experience: Experience, decay: float, style: Style
) -> tuple[list[Update], int]:
    """The updates whose weights these traces do not give, and how often traces were cut.

    While one cell repeats, a cut leaves no sign, so several sets of traces stay possible.
    """
    possible: list[Traces] = []
    states: States = {}
    wrong, cuts, previous = [], 0, -2
    for update in updates:
        first, follows = not experience.number[update.step], update.step == previous + 1
        previous, states[update.cell] = update.step, experience.source[update.step]
        if first and not style.carries:
            possible = [{}]
        elif not follows:
            possible = []
        marked = [_marked(traces, update.cell, decay, style, states) for traces in possible]
        possible = [traces for traces in marked if _gives(traces, update)]
        misfit = bool(marked) and not possible
        if len(update.weights) == 1:
            cuts += misfit and not first
            possible.append({update.cell: 1})
        elif misfit:
            wrong.append(update)
    return wrong, cuts


def _shares_error(update: Update) -> bool:
    own = update.weights[update.cell]
    error = update.moves[update.cell] / own
    gaps = (abs(update.moves[c] - w * error) for c, w in update.weights.items())
    return not any(gap > update.room * abs(own) * (1 + abs(error)) for gap in gaps)


def _uncut(updates: list[Update], rows: Rows) -> list[Update]:
    """Those that reach back past an action that was greedy neither before nor after the last."""
    (table,), later = rows.seen, np.arange(1, len(rows))
    exploring = (np.diff(rows.step) == 1) & (rows.left[:-1] > 0)
    for values in rows.look(table, 0)[:-1], rows.look(table, OWN)[1:]:
        exploring &= values[later - 1, rows.column[later]] < values.max(1)
    steps = set(rows.step[later[exploring]].tolist())
    return [update for update in updates if update.step in steps and len(update.weights) > 1]


def _too_many(fault: str, extent: str, update: Update, experience: Experience) -> Finding:
    what, step = "the number of cells that learn from this step", experience.transition(update.step)
    return finding(fault, extent, what, 1, len(update.weights), transitions=[step])


def judge(updates: list[Update], experience: Experience, verdict: Verdict) -> None:
    """Add to the verdict what the traces are, if there are any."""
    assert verdict.account
    discount = verdict.account.reading.discount
    if all(len(update.weights) == 1 for update in updates):
        return
    ratios = [
        b.weights[a.cell] / b.weights[b.cell]
        for a, b in pairwise(updates)
        if b.step == a.step + 1
        and experience.number[b.step]
        and a.cell != b.cell
        and a.cell in b.weights
    ]
    decay = float(_commonest(ratios))
    styles = [
        Style(m, clears, carries)
        for carries in (False, True)
        for m in MARKS
        for clears in (False, True)
    ]
    results = {style: _misfits(updates, experience, decay, style) for style in styles}
    style = min(styles, key=lambda style: len(results[style][0]))
    wrong, cuts = results[style]
    if wrong or not all(map(_shares_error, updates)):
        verdict.findings.clear()
        verdict.doubts.insert(
            0,
            "Several cells learn from one reward, but not as accumulating or replacing traces "
            "would have them.",
        )
        return
    room = float(np.median([update.room for update in updates])) / (discount or 1)
    lam, verdict.lam_bound = readings.shortest(decay / (discount or 1), room), 2 * room
    description = f"{verdict.found.description}, λ = {lam:g}, {style.mark} traces"
    verdict.amend(lam=lam, n_step=None, description=description)
    if verdict.found.family == "q-learning" and (kept := _uncut(updates, verdict.account.rows)):
        verdict.amend(description=f"{description} that are not cut after exploring (naive Q(λ))")
        extent = f"{len(kept):,} exploring steps show it."
        verdict.variant = _too_many("uncut-traces", extent, kept[0], experience)
    elif cuts:
        verdict.conventions.append("traces are cut at some steps, as Watkins's are after exploring")
        verdict.unchecked.append("whether traces are also cut after greedy actions")
    elif verdict.found.family == "q-learning":
        verdict.unchecked.append("whether traces are cut after exploring, which was not seen")
    if style.carries:
        update = next(u for u in updates if not experience.number[u.step] and len(u.weights) > 1)
        extent = "Traces outlive their episode."
        verdict.findings.append(_too_many("traces-across-episodes", extent, update, experience))
    if lam > 1:
        extent, what = "Every step shows it.", "the greatest decay of a trace"
        verdict.findings.append(finding("traces-decay", extent, what, discount, decay))


def _commonest(ratios: list[float]) -> float:
    """Most steps follow a first visit, whose trace is γλ times theirs."""
    if not ratios:
        return 0.0
    values, counts = np.unique(np.round(ratios, 3), return_counts=True)
    return float(np.median([r for r in ratios if round(r, 3) == values[counts.argmax()]] or ratios))
