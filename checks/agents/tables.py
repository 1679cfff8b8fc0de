"""The verdict on a tabular script, from the changes of its table and their slopes in the reward."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tdcheck.checks.agents import describing, judging, traces
from tdcheck.checks.agents.experience import Experience
from tdcheck.checks.agents.inside.journal import Change
from tdcheck.checks.agents.inside.twins import NUDGE, Cell
from tdcheck.checks.agents.rows import OWN, Rows, Source, windows
from tdcheck.checks.agents.targets import Reading
from tdcheck.checks.agents.verdicts import Verdict, finding

TABLE = Source("online", 0, 0)
INTEGERS = "An array of integers, which drops the fraction of each update, is not seen as a table."
APART = "{} also changes apart from the step's reward, as by replay or planning."
ELSEWHERE = (
    "The cells of {} that a reward moves do not belong to that step's state, as in Monte Carlo, "
    "n-step or linear methods."
)
DEAF = (
    "{:,} steps changed their cell by the same amount whatever the reward. The script clips its "
    "targets or sets its own rewards, which watch does not follow."
)
OVERWRITTEN = (
    "Each step overwrites the old value, and scales the reward by {:g}. If that is the step size, "
    "it should multiply the whole error."
)
Steps: TypeAlias = dict[int, Change]


def _learning(change: Change) -> dict[Cell, float]:
    """The cells that the reward moves, with their weights."""
    return {cell: slope for cell, (_, slope) in change.cells.items() if slope}


def _learnt(steps: Steps) -> int:
    """How many steps moved a cell by their reward."""
    return sum(bool(_learning(change)) for change in steps.values())


def _usual(pairs: Iterable[tuple[Any, Hashable]]) -> tuple[dict[Any, Any], float]:
    """The commonest value for each key, and the share of the pairs that agree with it."""
    votes: dict[Any, Counter[Any]] = defaultdict(Counter)
    for key, value in pairs:
        votes[key][value] += 1
    best = {key: counter.most_common(1)[0] for key, counter in votes.items()}
    total = sum(counter.total() for counter in votes.values())
    agreeing = sum(count for _, count in best.values())
    return {key: value for key, (value, _) in best.items()}, agreeing / total


@dataclass
class Layout:
    """How observations and actions index the table."""

    axis: int | None
    """Where the action stands in a cell: 0, −1, or None in a table of state values."""
    states: dict[int, Cell]
    labels: list[Any]

    def parts(self, cell: Cell) -> tuple[Cell, Any]:
        if self.axis is None:
            return cell, None
        return (cell[1:], cell[0]) if self.axis == 0 else (cell[:-1], cell[-1])

    def row(self, observation: int) -> list[Cell | None]:
        if observation not in self.states:
            return [None] * len(self.labels)
        state = self.states[observation]
        if self.axis is None:
            return [state]
        return [(label, *state) if self.axis == 0 else (*state, label) for label in self.labels]


def _layout(steps: Steps, experience: Experience) -> Layout | None:
    """Learnt from the steps at which one cell begins to learn. None if they do not agree."""
    own = {}
    for step, change in steps.items():
        cells = _learning(change).keys()
        if len(cells) > 1 and step - 1 in steps:
            cells = cells - _learning(steps[step - 1]).keys()  # type: ignore[assignment]
        if len(cells) == 1:
            own[step] = next(iter(cells))
    if len(own) < 20:
        return None
    source, action = experience.source, experience.action[:, 0]
    plain = {o: tuple(experience.observation(o)) for o in range(2, len(experience.keys))}
    candidates = []
    for axis in None, -1, 0:
        layout = Layout(axis, {}, [None])
        parts = {step: layout.parts(cell) for step, cell in own.items()}
        layout.states, agreement = _usual((source[s], state) for s, (state, _) in parts.items())
        if axis is not None:
            names, named = _usual((action[s], label) for s, (_, label) in parts.items())
            count = experience.world.actions
            numbered = all(label in range(count) for _, label in parts.values())
            layout.labels = list(range(count)) if numbered else [names.get(a) for a in range(count)]
            if not numbered and named < 1:
                continue
        natural = np.mean([state == plain[source[s]] for s, (state, _) in parts.items()])
        late = np.mean([state == plain[experience.successor[s]] for s, (state, _) in parts.items()])
        starts = {plain[source[s]] for s in own if not experience.number[s]}
        stuck = (
            len(layout.states) > len(starts) and {state for state, _ in parts.values()} <= starts
        )
        if natural == 1 or late == 1 or stuck or (natural > 0.5 and agreement < 1):
            layout.states = plain
            return layout
        if agreement == 1 and all(layout.states.values()) and len(set(layout.states.values())) > 1:
            candidates.append(layout)
    return candidates[0] if candidates else None


class Table:
    """The table as it was before each step in turn. A cell that does not exist yet is NaN."""

    def __init__(self, start: Any) -> None:
        self.start = start
        self.changed: dict[Cell, float] = {}

    def __getitem__(self, cell: Cell | None) -> float:
        if cell is None:
            return np.nan
        if cell in self.changed:
            return self.changed[cell]
        if isinstance(self.start, dict):
            return float(self.start.get(cell, np.nan))
        try:
            return float(self.start[tuple(map(int, cell))])
        except (IndexError, TypeError):
            return np.nan


class Survey(NamedTuple):
    rows: Rows | None
    updates: list[traces.Update]
    misplaced: list[tuple[int, Cell]]
    """Steps that changed one cell, of another state."""
    others: int
    """How many steps changed other cells too, without regard to the reward."""
    deaf: int
    """How many changed their own cell without regard to it, and did not terminate."""


def _survey(steps: Steps, layout: Layout, experience: Experience) -> Survey:
    table = Table(next(iter(steps.values())).start)
    found, bank, scalars, updates, misplaced, others, deaf = [], [], [], [], [], 0, 0
    for count, (step, change) in enumerate(steps.items()):
        table.changed |= change.start if count else {}
        weights, wanted = _learning(change), windows(experience, np.array([step]))[0]
        # Setting a terminal row to 0 is no learning, and a tiny trace may round to no slope.
        idle = [(new, table[c]) for c, (new, slope) in change.cells.items() if new and not slope]
        room = 64 * change.spacing
        others += bool(weights) and any(abs(new - old) > room * (1 + abs(old)) for new, old in idle)
        row = layout.row(wanted[OWN])
        cell = row[int(experience.action[step, 0]) % len(row)]
        if not weights and cell in change.cells and not experience.terminated[step]:
            deaf += not np.isnan(table[cell])
        if cell not in weights and len(weights) == 1:
            cell = next(iter(weights))
            if cell not in row:
                misplaced.append((step, cell))
        if cell is None or cell not in weights or cell not in row:
            continue

        def before(c: Cell | None, change: Change = change) -> float:
            fresh = c in change.cells and not change.cells[c][1] and np.isnan(table[c])
            return change.cells[c][0] if fresh and c else table[c]

        moves = {c: change.cells[c][0] - table[c] for c in weights}
        updates.append(traces.Update(step, cell, weights, moves, change.spacing))
        values = [[before(c) for c in layout.row(wanted[k])] for k in (0, OWN)]
        if np.isnan(table[cell]) or (np.isnan(values[0]).any() and not experience.terminated[step]):
            continue
        error = moves[cell] / weights[cell]
        # The new value and the twin's are each rounded a few times, and the weight divides both.
        size = abs(table[cell]) + abs(moves[cell]) + abs(weights[cell]) * (1 + abs(error))
        slack = 8 * change.spacing * size / abs(weights[cell]) * (1 + abs(error) / NUDGE)
        found.append((step, count + 1, row.index(cell), table[cell], table[cell] + error, slack))
        bank += values
        scalars.append(change.scalars)
    rows = _rows(found, bank, scalars, experience) if found else None
    return Survey(rows, updates, misplaced, others, deaf)


def _rows(
    found: list[Any], values: list[Any], scalars: list[dict[str, float]], experience: Experience
) -> Rows:
    names = "step", "update", "column", "prediction", "target", "slack"
    each = dict(zip(names, map(np.array, zip(*found, strict=True)), strict=True))
    zeros = np.zeros(len(found), int)
    each |= {"age": zeros, "rollout": zeros, "spread": zeros > 0}
    each["gradient"] = each["prediction"] - each["target"]
    bank = np.array([*values, [np.nan] * len(values[0])])
    seen, each["ours"] = np.full((2, len(found), OWN + 1), -1)
    seen[:, 0], seen[:, OWN] = np.arange(2 * len(found)).reshape(-1, 2).T
    terms = {}
    if bank.shape[1] > 1:  # Expected Sarsa's next value is the maximum, plus ε times this.
        terms["mean"] = bank[:-1:2].mean(1) - bank[:-1:2].max(1)
        for name in scalars[-1]:
            column = np.array([known.get(name, np.nan) for known in scalars])
            if np.isfinite(column).all() and np.ptp(column):
                terms[name] = column
    kind = "action" if bank.shape[1] > 1 else "state"
    return Rows(experience, kind, bank, each, {TABLE: seen}, terms, tabular=True)  # type: ignore[arg-type]


def _skipped_terminals(steps: Steps, experience: Experience, verdict: Verdict) -> None:
    learning = {step for step, change in steps.items() if _learning(change)}
    ends = [
        s for s in steps if experience.terminated[s] and experience.number[s] and s - 1 in learning
    ]
    if not ends or learning.intersection(ends):
        return
    if any(steps[step].cells for step in ends):
        verdict.doubts.insert(0, "The script sets its own reward when an episode terminates.")
        return
    verdict.findings.append(judging.skipped_terminals(experience, ends))


def _step_signs(updates: list[traces.Update], experience: Experience, verdict: Verdict) -> None:
    if wrong := [update for update in updates if update.weights[update.cell] < 0]:
        size, step = wrong[0].weights[wrong[0].cell], experience.transition(wrong[0].step)
        extent = f"{len(wrong):,} steps show it."
        verdict.findings.append(
            finding("step-sign", extent, "the step size", -size, size, transitions=[step])
        )


def _reward_scale(reading: Reading) -> float | None:
    """A script that multiplies rewards by c seems to give the old value the weight 1 − 1/c.

    So does one with misplaced brackets, but there c and γ·c are no numbers that anyone would write.
    """
    if not 0 != reading.own < 1:
        return None
    scale = 1 / (1 - reading.own)
    discount = round(reading.discount * scale, 6)
    is_short = abs(float(f"{scale:.2g}") - scale) < 1e-6 * scale
    is_plainer = reading.discount > 1 or len(str(discount)) <= len(str(reading.discount))
    return scale if is_short and is_plainer and 0 < discount < 1 else None


def _judge(name: str, steps: Steps, experience: Experience) -> Verdict:
    layout = _layout(steps, experience)
    if layout is None:
        return Verdict(doubts=[judging.NO_FAMILY, ELSEWHERE.format(name), INTEGERS])
    rows, updates, misplaced, others, deaf = _survey(steps, layout, experience)
    if len(misplaced) > 1:
        step, cell = misplaced[0]
        states = layout.states[experience.source[step]][0], layout.parts(cell)[0][0]
        extent = f"{len(misplaced):,} of {len(steps):,} steps show it."
        what, shown = f"the state whose row of {name} changes", [experience.transition(step)]
        wrong = finding("wrong-state", extent, what, *states, transitions=shown)
        return Verdict([wrong], updates=len(steps))
    if rows is None or others:
        return Verdict(doubts=[judging.NO_FAMILY, APART.format(name)], updates=len(steps))
    if deaf:  # Near a clip the twin's slope is no step size, so other rows are misread too.
        return Verdict(doubts=[DEAF.format(deaf)], updates=len(steps))
    verdict = judging.judge(rows)
    if verdict.account and (scale := _reward_scale(verdict.account.reading)):
        target = rows.prediction + scale * (rows.target - rows.prediction)
        verdict = judging.judge(rows.adding(target=target, slack=scale * rows.slack))
    if (account := verdict.account) is None:
        return verdict
    if misplaced:
        verdict.doubts.append(f"One step changed a row of {name} that is not its state's.")
    scaled = account.reading.scale
    if scaled != 1 and all(abs(u.weights[u.cell] - scaled) <= u.room * scaled for u in updates):
        verdict.doubts.append(OVERWRITTEN.format(scaled))
    _step_signs(updates, experience, verdict)
    describing.describe(account, verdict)
    verdict.conventions.insert(0, f"the table is {name}")
    traces.judge(updates, experience, verdict)
    _skipped_terminals(steps, experience, verdict)
    if not np.nan_to_num(account.span.tail[~account.span.alive]).any():
        verdict.conventions.append(
            "the rows of terminal states stay 0, so no terminal mask is needed"
        )
    if account.reading.term:
        verdict.unchecked.append("whether the ε in the expectation is the one that explores")
    if unknown := _learnt(steps) - len(rows):
        verdict.unchecked.append(f"{unknown:,} steps that met cells which were not known yet")
    verdict.unchecked.append("the step sizes, which are read off each step")
    return verdict


def judge(entries: list[Any], experience: Experience, table: str | None) -> list[Verdict]:
    """The verdict on the table that fits best, or on the one that is named."""
    step_at = dict(zip(experience.time.tolist(), range(len(experience)), strict=True))
    tables: dict[str, Steps] = defaultdict(dict)
    for change in entries:
        if isinstance(change, Change) and change.time in step_at:
            tables[change.table][step_at[change.time]] = change
    chosen = [name for name in tables if not table or f".{name}".endswith(f".{table}")]
    if tables and not chosen:
        return [Verdict(doubts=[f"No table called {table} learns; these do: {', '.join(tables)}."])]
    verdicts = {}
    for name in sorted(chosen, key=lambda name: -_learnt(tables[name])):
        verdicts[name] = verdict = _judge(name, tables[name], experience)
        verdict.line = next((change.line for change in tables[name].values() if change.line), "")
    if not verdicts:
        return []
    rivals = [name for name, verdict in verdicts.items() if verdict.account or verdict.findings]
    if len(rivals) > 1:
        return [
            Verdict(doubts=[f"Several tables learn: {', '.join(rivals)}. Choose one with --table."])
        ]
    return [max(verdicts.values(), key=lambda verdict: (verdict.standing, verdict.updates))]
