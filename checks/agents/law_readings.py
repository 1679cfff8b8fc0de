"""Readings to try on a head that gives distributions: those of C51 and of QR-DQN."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from tdcheck.checks.agents import bootstraps, losses, targets
from tdcheck.checks.agents.experience import Array
from tdcheck.checks.agents.readings import LONGEST_WINDOW, MOST, snapped
from tdcheck.checks.agents.rows import Rows
from tdcheck.checks.agents.targets import Reading


def stages(rows: Rows) -> Iterator[Iterator[Reading]]:
    with np.errstate(all="ignore"):
        masses = losses.target_masses(rows)[1]
    categorical = np.mean(masses.min(1) > -1e-3) > MOST and not _is_quantile_loss(rows)
    known = list(bootstraps.of_laws(rows, categorical))

    def stage(spans: Any, *starts: dict[str, Any]) -> Iterator[Reading]:
        for n, start, bootstrap in product(spans, starts, known):
            yield from _optimised(rows, Reading(bootstrap, 0.99, n, **start))

    first, *others = _likely_spans(rows)
    if categorical:
        supports = [{"support": support} for support in _rough_supports(rows, first, masses)]
        yield stage([first], *supports)
        yield stage([first], *(s | {"fault": f} for s in supports[:2] for f in losses.PROJECTIONS))
        yield stage(others, supports[0])
    else:
        yield stage([first], {"kappa": 1.0})
        yield stage([first], {"kappa": 0.0}, {"kappa": 0.1})
        yield stage([first], *({"kappa": 1.0, "fault": fault} for fault in losses.LEVELS))
        yield stage(others, {"kappa": 1.0})


def _is_quantile_loss(rows: Rows) -> bool:
    """Unlike logits, quantiles get gradients that do not cancel."""
    values = rows.prediction
    if bootstraps.probabilities(values) is values or (values < 0).all():
        return bool((rows.gradient > 0).mean() > 1 - MOST)
    return bool(np.median(np.abs(rows.gradient.sum(1)) / np.abs(rows.gradient).sum(1)) > 1e-3)


def _likely_spans(rows: Rows) -> list[int]:
    """First the n whose observations were evaluated most recently."""
    newest = np.max([seen[:, :LONGEST_WINDOW] for seen in rows.seen.values()], axis=0)
    targets_only = [seen for source, seen in rows.seen.items() if source.role == "target"]
    if targets_only:
        newest = targets_only[0][:, :LONGEST_WINDOW]
    votes = np.bincount(newest[rows.left >= 5].argmax(1), minlength=LONGEST_WINDOW)
    return [int(n) + 1 for n in np.argsort(-votes, kind="stable")[:3]]


def _rough_supports(rows: Rows, n: int, masses: Array) -> list[tuple[float, float]]:
    """The target's mean moves by one atom for each gap's worth of reward.

    A terminated step shows where its reward lies among the atoms, unless the mask is wrong.
    """
    size, mask = masses.shape[1], targets.plain(rows, n) & np.isfinite(masses).all(1)
    earned = sum(rows.experience.reward[rows.later(k)] for k in range(n))
    design = np.column_stack([earned, np.ones(len(rows))])[mask]
    slope = np.linalg.lstsq(design, masses[mask] @ np.arange(size))[0][0] if mask.any() else 1
    width = (size - 1) / max(float(slope), 1e-3)
    supports = [(-width / 2, width / 2), (0.0, width), (-width, 0.0)]
    ends = rows.experience.terminated[rows.step] & (masses[:, [0, -1]].max(1) < 0.99)
    ends &= ~targets.unusual(rows, 1)
    rewards = rows.experience.reward[rows.step[ends]]
    if len(set(rewards)) > 1:
        gap, low = np.polyfit(masses[ends] @ np.arange(size), rewards, 1).tolist()
        supports[:0] = [(low, low + gap * (size - 1))] if gap > 0 else []
    return supports


def _optimised(rows: Rows, start: Reading) -> Iterator[Reading]:
    """Fit γ, and the support or the reward's scale and κ, on a few plain rows."""
    from scipy.optimize import least_squares

    known = np.isfinite(targets.span(rows, start).tail).all(1)
    rows = rows.take(targets.plain(rows, start.n) & known)
    rows = rows.take(np.unique(np.linspace(0, len(rows) - 1, 8).astype(int))[: len(rows)])
    if len(rows) < 4:
        return
    build: Callable[[Any], Reading]
    if start.support:
        initial = [start.discount, *start.support]
        build = lambda x: replace(start, discount=x[0], support=(x[1], x[2]))  # noqa: E731
    else:
        initial = [start.discount, 1.0, start.kappa or 0.0]
        build = lambda x: replace(start, discount=x[0], scale=x[1], kappa=abs(x[2]))  # noqa: E731

    def errors(x: Array) -> Array:
        found = losses.compare(rows, build(x.tolist()))
        difference = np.nan_to_num(found.expected - found.actual, nan=1.0)
        return (difference.cumsum(1) if start.support else difference).ravel()

    if start.fault in losses.PROJECTIONS:  # Their errors jump, so a descent must start near.
        grid = ([discount, *initial[1:]] for discount in np.linspace(0.8, 1, 41).tolist())
        initial = min(grid, key=lambda x: np.abs(errors(np.array(x))).sum())
    fitted = least_squares(errors, initial, x_scale="jac", max_nfev=15, gtol=None, xtol=1e-9)
    for x in fitted.x.tolist(), initial:
        reading = snapped(rows, build(x))
        if 0 <= reading.discount <= 1 and reading.scale > 0:
            yield reading
            yield replace(reading, squash="clip")
