"""What the contracts that choose an action share: legal actions, and close choices."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tdcheck.checks.audits.answers import Call
from tdcheck.checks.audits.arguments import Argument, Array, AuditInput, Values
from tdcheck.checks.audits.contract import Contract, Draw
from tdcheck.checks.audits.judging import grading_of
from tdcheck.checks.audits.probing import Probe
from tdcheck.checks.audits.styles import Continuing

LEGAL = Argument("legal", "BA", "mask", "bool: the actions that may be chosen, at least one")
RUNGS = 24
SCALES = (1e-4, -1e-2, 1, -1, 100, 1e5)


def choosing(contract: Contract, name: str, *, close: bool = True) -> Contract:
    """The contract, for one that takes the action with the greatest mean in the argument `name`.

    `close` is for a choice on which more depends than that mean.
    """
    stages = {"near-tie": partial(near_ties, name)} if close else {}
    remarks: tuple[Any, ...] = (*contract.remarks, partial(_wrong_action, name))
    masked = {"max(scores, A)": "max(where(legal, scores, -inf), A)"}
    masked |= {f"max({name}, A)": f"max(where(legal, {name}, -inf), A)"}
    return replace(
        contract,
        optional=(LEGAL,),
        rewrites={"legal": masked, **contract.rewrites},
        repair=_some_legal,
        stages=stages,
        remarks=remarks,
    )


def open_to(x: Values, name: str) -> list[Array]:
    """Each row of an argument, with its legal actions only."""
    if "legal" not in x:
        return list(x[name])
    return [row[legal] for row, legal in zip(x[name], x["legal"].astype(bool), strict=True)]


def _some_legal(x: Values) -> Values:
    if "legal" not in x:
        return {}
    legal = x["legal"].copy()
    legal[:, -1] |= ~legal.any(axis=1)
    return {"legal": legal}


def _wrong_action(name: str, probe: Probe) -> Iterator[str]:
    """Whether every output is right for some action, so that only the choice is wrong."""

    def actions(call: Call) -> list[list[int]]:
        """For each row, those whose answer it is."""
        found: list[list[int]] = [[] for _ in call.rows]
        for action, only in enumerate(np.eye(call.case.sizes["A"], dtype=bool)):
            forced = call.case.exact | {"legal": np.tile(only, (len(found), 1))}
            answers = probe.contract.reference(forced, grading_of(call.case, probe.loosest))
            for fitting, row, right in zip(found, call.rows, answers, strict=True):
                fitting += [action] if right[0].admits(row) else []
        return found

    witness = probe.witness
    calls = [call for call in (witness, *probe.samples) if call.case.count < 1000]
    if probe.place is None or witness not in calls:
        return
    if any(probe.judge.flaw(call) or not all(actions(call)) for call in calls):
        return
    row, _ = probe.place
    x, taken = witness.case.arrays, actions(witness)[row][0]
    table = x[name][row].astype(float).reshape(witness.case.sizes["A"], -1)
    means = table @ x["atoms"] if "atoms" in x else table.mean(axis=1)
    legal = x["legal"][row] if "legal" in x else np.ones(len(means), bool)
    best = np.where(legal, means, -np.inf).argmax()
    score = name if table.shape[1] == 1 else f"the mean of {name}"
    why = f"{score} is greater by {means[best] - means[taken]:.3g} there"
    if not legal[taken]:
        why = f"action {taken} is not legal"
    yield f"output[{row}] is the answer for action {taken}, not for action {best}, though {why}."


def near_ties(name: str, draw: Draw) -> Iterator[AuditInput]:
    """In each row of this argument the best two means are closer, down to the spacing of floats.

    The two come in either order and differ in all else, so a tolerance or a coarse type shows.
    """
    for scale in SCALES * 2:
        case = draw(Continuing, {"B": RUNGS, "A": 3, "K": 3, "N": 3})
        table = case.arrays[name].astype(float)
        gaps = np.geomspace(1 / 16, np.finfo(case.dtype).eps, len(table))
        for row, gap in zip(table, gaps, strict=True):
            order = np.argsort(row.reshape(len(row), -1)[:, 0])  # As random as the draw.
            row[order] = (
                _close_values(row, gap, scale) if case.grid is None else _close_laws(row, gap)
            )
        yield case.replaced(**{name: table})


def _close_values(row: Array, gap: float, scale: float) -> Any:
    """Three actions with the means s, s − gap·|s| and s − |s|, for the scale s."""
    columns = row.reshape(3, -1)
    spread = (columns - columns.mean(axis=1, keepdims=True)) / np.abs(row).max()
    return (scale + abs(scale) * (spread - [[0], [gap], [1]])).reshape(row.shape)


def _close_laws(row: Array, gap: float) -> Any:
    """A drawn law, one on the two ends with nearly its mean, and one on the first atom.

    Half of each is uniform, so that no clamp on probabilities can excuse a wrong choice.
    """
    atoms = row.shape[1]
    mean = row[0] @ np.linspace(0, 1, atoms)
    top = mean + gap if mean < 1 / 2 else mean - gap
    first, last = np.eye(atoms)[[0, -1]]
    return (np.array([row[0], (1 - top) * first + top * last, first]) + 1 / atoms) / 2
