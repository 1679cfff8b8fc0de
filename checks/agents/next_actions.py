"""The action that critics rate at the next state: it is one, chosen there, and the one scored."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tdcheck.checks.agents.accounts import Account
from tdcheck.checks.agents.experience import Array
from tdcheck.checks.agents.heads import ORIGINS_OF, Head, by_row
from tdcheck.checks.agents.inside.journal import BLANK, FOLLOWED, MIXED, STATE, Labels
from tdcheck.checks.agents.rows import EPS, Rows
from tdcheck.checks.agents.verdicts import Finding, Verdict, finding


class Asked(NamedTuple):
    """The right rows that bootstrap, and what went into the critics for their next values."""

    rows: Rows
    states: Array
    actions: Array
    """By critic, then by row."""
    origins: Array
    """Of the first critic's action, which the others must share."""


def _asked(account: Account) -> Asked:
    rows, outputs = account.rows, account.rows.outputs
    alive = np.flatnonzero(account.span.alive & account.comparison.fits)
    column = account.span.length[alive] - 1
    at = np.array([rows.seen[s][alive, column] for s in account.reading.bootstrap.sources])
    return Asked(
        rows.take(alive),
        np.concatenate([output.keys for output in outputs])[at[0]],
        np.concatenate([output.actions for output in outputs])[at],
        np.concatenate([by_row(output.origins, len(output.keys)) for output in outputs])[at[0]],
    )


def judge(head: Head, verdict: Verdict) -> set[int]:
    """Add to the verdict, and return the networks that the next action was seen to come from."""
    account = verdict.account
    if head.kind != "critic" or account is None or account.reading.faulty:
        return set()
    asked = _asked(account)
    verdict.unchecked.append(
        f"how the next action is chosen, and its origin after {FOLLOWED} backward passes"
    )
    verdict.findings += _wrong_actions(asked)
    if not verdict.findings and not _traced("the next action", asked.origins, asked, verdict):
        _asked_early(head, verdict)
    if not verdict.findings and account.reading.term:
        _same_sample(account.reading.term.name, asked, verdict)
    return {name for labels in asked.origins for kind, name in labels if kind == "network"}


def _wrong_actions(asked: Asked) -> Iterator[Finding]:
    """No critic rates the row's own action in every row, and all rate the same."""
    rows, first = asked.rows, asked.actions[0]
    for actions in asked.actions:
        if len(np.unique(actions)) > 2 and np.array_equal(actions, rows.given):
            extent, what = "Every bootstrapped row shows it.", "the action in the next state"
            yield finding("same-action", extent, what, None, actions[0, 0], **rows.where(0))
            return
    # An actor may be asked once for each critic, and a network's rounding differs between batches.
    apart = np.argwhere(np.abs(asked.actions - first) > 64 * EPS * (1 + np.abs(first)))
    if len(apart):
        critic, i, j = apart[0]
        extent = f"{len(set(apart[:, 1])):,} of {len(rows):,} bootstrapped rows show it."
        what, other = "the next action that another critic rates", asked.actions[critic, i, j]
        yield finding("two-actions", extent, what, first[i, j], other, **rows.where(i))


def _traced(name: str, origins: Array, asked: Asked, verdict: Verdict) -> bool:
    """Hold something to the next state, and say whether its state could be seen."""
    rows, states = asked.rows, np.array([labels.get(STATE, 0) for labels in origins], np.int64)
    known = states > BLANK
    wrong = np.flatnonzero(known & (states != asked.states))
    if len(wrong):
        own = rows.experience.numbered(states[wrong]) == rows.observation[wrong]
        fault = "own-state" if own.all() else "other-row"
        fault = fault if origins is asked.origins else "entropy-state"
        extent = f"{len(wrong):,} of {known.sum():,} rows whose origins were followed show it."
        what = f"the number of passes at the next state behind {name}"
        verdict.findings.append(finding(fault, extent, what, 1, 0, **rows.where(wrong[0])))
    elif not known.any() or MIXED in states:
        verdict.unchecked.append(f"whether {name} comes from the actor at the next state")
        return False
    return True


def _asked_early(head: Head, verdict: Verdict) -> None:
    """For an action that cannot be traced: does a network see the rows' states with no graph?"""
    early, alone = [], []
    for passed in head.passes:
        own = passed.gradients[head.site][0].output.keys.tobytes()
        critics = (o for o in passed.outputs if o.actions is not None and not o.ours)
        batches = [output.keys.tobytes() for output in critics if not output.with_graph]
        if nexts := set(batches) - {own}:
            early.append(passed.batches.get(own) is False)
            alone.append(nexts.isdisjoint(passed.batches))
    if len(early) > 2 and all(early) and all(alone):
        what = "the number of networks that choose an action at the next state"
        extent = "The actor is asked at the current state alone."
        verdict.findings.append(finding("own-state", extent, what, 1, 0))
    elif len(early) > 2 and all(early):
        verdict.doubts.append(
            "The actor is asked at both states, and the next action could not be traced to one."
        )


def _draws(labels: Labels) -> Labels:
    return {origin: sample for origin, sample in labels.items() if origin[0] == "draw"}


def _same_sample(name: str, asked: Asked, verdict: Verdict) -> None:
    """The log-probability and the next action must come from the same sample of the same draw."""
    origins = asked.rows.each[ORIGINS_OF + name]  # A row that is right has the term.
    _traced(name, origins, asked, verdict)
    pairs = zip(map(_draws, asked.origins), map(_draws, origins), strict=True)
    followed = {i: (rated, scored) for i, (rated, scored) in enumerate(pairs) if rated and scored}
    apart = [
        i
        for i, (rated, scored) in followed.items()
        if not any(
            rated[d] == scored[d] or MIXED in (rated[d], scored[d]) for d in rated.keys() & scored
        )
    ]
    unchecked = f"whether {name} belongs to the action that the critics rate"
    if apart:
        extent = f"{len(apart):,} of {len(followed):,} rows whose draws were followed show it."
        what = f"the number of samples behind the next value and {name}"
        where = asked.rows.where(apart[0])
        verdict.findings.append(finding("entropy-action", extent, what, 1, 2, **where))
    elif not followed or any(scored.keys() - rated for rated, scored in followed.values()):
        verdict.unchecked.append(unchecked)
        verdict.doubts.append(
            f"The entropy term, {name}, was not seen to come from the random draw that gave the "
            "critics their next action."
        )
    elif any(
        x == MIXED or x != rated[d]
        for rated, scored in followed.values()
        for d, x in scored.items()
    ):
        verdict.unchecked.append(f"{unchecked}: both come from one draw, whose rows were lost")
    elif any(rated != scored for rated, scored in followed.values()):
        verdict.conventions.append("the next value gets noise that the log-probability does not")
