"""Holds every row to the best reading, and checks that enough of each kind was seen."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tdcheck.checks.agents import bootstraps, diagnosis, fitting, targets
from tdcheck.checks.agents.accounts import Account
from tdcheck.checks.agents.experience import Array, Experience
from tdcheck.checks.agents.records import Tally
from tdcheck.checks.agents.rows import EPS, WINDOW, Rows
from tdcheck.checks.agents.verdicts import Finding, Verdict, finding

NO_FAMILY = "The targets fit no family that watch knows."
CHANCE = 1e-6
"""The most probability with which uniform replay may have missed every terminated step."""


def _out_of_order(given: Array, taken: Array) -> Array:
    """The rows that keep `taken` from being an increasing function of `given`.

    A script may store its actions clipped, so the two extremes may each stand for many. Rescaling
    an action rounds it at most four times, and two are compared.
    """
    clipped = np.isin(given, (given.min(), given.max())) & (len(np.unique(given)) > 2)
    order = np.lexsort((np.where(clipped, taken, -taken), given))
    highest = np.empty(len(taken))
    highest[order] = np.maximum.accumulate(taken[order])
    return taken < highest - 8 * EPS * (1 + np.abs(taken).max())


def _wrong_actions(rows: Rows) -> Iterator[Finding]:
    """A script may relabel or rescale actions, but one label stands for one action."""
    taken = rows.experience.action[rows.step]
    if rows.kind == "state":
        return
    if rows.kind == "critic":
        discrete = rows.given.shape[1] != taken.shape[1]
        given = rows.given.argmax(1)[:, None] if discrete else rows.given
        wrong = np.any(list(map(_out_of_order, given.T, taken.T)), axis=0)
    else:
        given = rows.column[:, None]
        labels = np.unique(taken, axis=0, return_inverse=True)[1].ravel()
        usual = {c: np.bincount(labels[rows.column == c]).argmax() for c in np.unique(rows.column)}
        wrong = labels != np.array([usual[c] for c in rows.column])
    fault = "wrong-action"
    usual_or_to_blame = rows.spread.mean() > 0.5 or (wrong.any() and rows.spread[wrong].all())
    if rows.kind != "critic" and usual_or_to_blame:
        fault, wrong = "other-actions", rows.spread
    if wrong.any():
        differs = wrong & (given[:, 0] != taken[:, 0])
        i = int((differs if differs.any() else wrong).argmax())
        extent = f"{wrong.sum():,} of {len(rows):,} rows show it."
        what = "the action whose value is trained"
        yield finding(fault, extent, what, taken[i, 0], given[i, 0], **rows.where(i))


def _wrong_formula(account: Account) -> Finding:
    rows, reading = account.rows, account.reading
    assert reading.faulty
    bootstrap = reading.bootstrap
    if bootstrap.fault:
        named = [b for b in bootstraps.of_values(rows) if b.name == bootstrap.name and not b.fault]
        bootstrap = next((b for b in named if set(b.sources) == set(bootstrap.sources)), named[0])
    right = Account(rows, reading.corrected(bootstrap))
    wrong = ~right.comparison.fits & account.comparison.fits
    if not wrong.any():
        wrong = account.comparison.fits
    extent = f"{wrong.sum():,} of {len(rows):,} rows are wrong in this way."
    return Finding(reading.faulty, extent, right.witness(wrong))


def skipped_terminals(experience: Experience, ends: Array) -> Finding:
    extent = f"No value was trained at any of {len(ends):,} terminated steps."
    what, step = "the number of values that learn from this step", experience.transition(ends[0])
    return finding("skipped-terminal", extent, what, 1, 0, transitions=[step])


def _unlearnt_ends(rows: Rows) -> Iterator[Finding]:
    """No terminated step is trained, as when an n-step window is dropped with its episode.

    If a share p of the steps is trained, chance misses k given ones with at most (1 − p)ᵏ.
    """
    experience, trained = rows.experience, np.unique(rows.step)
    if experience.world.fixed or experience.terminated[trained].any():
        return
    ends = np.unique(rows.step + rows.left)
    ends = ends[
        experience.terminated[ends] & (experience.time[ends] < experience.time[trained].max())
    ]
    among = np.isin(np.arange(len(experience)) + experience.left, ends)
    share = np.isin(trained, np.flatnonzero(among)).sum() / max(1, among.sum())
    if (1 - share) ** len(ends) < CHANCE:
        yield skipped_terminals(experience, ends)


def _coverage(account: Account, verdict: Verdict) -> None:
    """A row counts as seen if it is right, and would not be without its next value."""
    telling = account.comparison.fits & np.isfinite(account.comparison.actual[:, 0])
    kinds = account.kinds | {"inner": account.kinds["inner"] | (account.span.length > 1)}
    for kind, chosen in kinds.items():
        some = np.flatnonzero(telling & chosen)
        part = account.take(some[:: max(1, len(some) // 100)])
        bare = part.span._replace(alive=np.zeros(len(part.rows), bool))
        if not len(some) or (kind == "truncated" and part.fits(bare).all()):
            verdict.unchecked.append(f"{kind} steps: none was seen in an update")
            verdict.doubts.append(
                f"No update was seen to learn from {'an' if kind == 'inner' else 'a'} {kind} step."
            )


def judge(rows: Rows) -> Verdict:
    verdict = Verdict(updates=len(np.unique(rows.update)))
    if rows.kind != "law":
        ends = rows.step + rows.left
        rows = rows.adding(
            following=rows.targets_at(rows.step + 1), beyond=rows.targets_at(ends + 1)
        )
    reading = fitting.best_reading(rows)
    if reading is None:
        verdict.doubts.append(NO_FAMILY)
        return verdict
    if reading.scale == reading.discount != 1 and not reading.faulty:
        reading = replace(reading, fault="discounted-reward")
    if reading.n is None:
        short = np.minimum(rows.rollout, rows.left) < WINDOW
        if not short.all():
            verdict.unchecked.append(f"{(~short).sum():,} returns over more than {WINDOW} steps")
        rows = rows.take(short)
    account = verdict.account = Account(targets.with_term(rows, reading), reading)
    verdict.findings += _wrong_actions(rows)
    if reading.faulty:
        verdict.findings.append(_wrong_formula(account))
        return verdict
    if (
        not verdict.findings
        and rows.kind not in ("state", "critic")
        and (spread := rows.spread.sum())
    ):
        verdict.unchecked.append(f"the other actions that {spread:,} rows also move")
    if not rows.tabular:
        verdict.findings += _unlearnt_ends(rows)
    if account.wrong.any():
        diagnosis.explain(account, verdict)
    elif not reading.discount:
        verdict.doubts.append("No target has a next value. Check γ, and the sense of the mask.")
    else:
        _coverage(account, verdict)
    decided = account.wrong | account.comparison.fits | account.cut_short
    counted = account.wrong | (decided & np.isfinite(account.comparison.actual[:, 0]))
    for kind, chosen in account.kinds.items():
        tally = Tally(
            kind=kind, rows=(chosen & counted).sum(), wrong=(chosen & account.wrong).sum()
        )
        verdict.tallies.append(tally)
    if skipped := len(rows) - decided.sum():
        verdict.unchecked.append(f"{skipped:,} rows that could not be decided, as by a near tie")
    return verdict
