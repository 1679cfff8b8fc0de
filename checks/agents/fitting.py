"""The search for the reading that explains most rows. It estimates, and decides nothing."""

import numpy as np

from tdcheck.checks.agents import law_readings, losses, readings, targets
from tdcheck.checks.agents.experience import Array
from tdcheck.checks.agents.rows import Rows
from tdcheck.checks.agents.targets import Reading


def explained(rows: Rows, reading: Reading) -> tuple[int, float]:
    """How many rows a reading explains exactly, and what share of the plain ones."""
    rows = targets.with_term(rows, reading)
    if not len(rows):
        return 0, 0.0
    found, plain = losses.compare(rows, reading), targets.plain(rows, reading.n)
    if np.mean(found.bound.max(1) > 0.05 * np.abs(found.actual).max(1)) > 0.5:
        return 0, 0.0  # With bounds so wide, a fit would say nothing.
    fits = found.fits
    if reading.n is None:  # A return that follows from the next leaves out how the episode ended.
        follows = losses.compare(rows, reading, targets.to_next_target(rows, reading)).fits
        fits, plain = fits | (follows & (rows.left > 0)), plain & np.isfinite(rows.following)
    exact = _exact(rows)
    plain &= exact
    return int((fits & exact).sum()), float(fits[plain].mean()) if plain.sum() >= 5 else 0.0


def _exact(rows: Rows) -> Array:
    return np.ones(len(rows), bool) if rows.kind == "law" else np.isfinite(rows.target)


def best_reading(rows: Rows) -> Reading | None:
    """Readings come simplest first, and in stages: the later ones only if none has been found."""
    size = 150 if rows.kind == "law" else 1500
    chosen = np.arange(0, len(rows), max(1, len(rows) // size))
    if rows.kind in ("critic", "action"):  # A term, or a mix-up of rows, needs whole updates.
        updates = np.unique(rows.update)
        stride = max(1, min(len(rows) // size, len(updates) // 4))
        chosen = np.flatnonzero(np.isin(rows.update, updates[::stride]))
    sample = rows.take(chosen)
    for stage in law_readings.stages(sample) if rows.kind == "law" else readings.stages(sample):
        scored = []
        for reading in stage:
            count, share = explained(sample, reading)
            perfect = count == _exact(sample).sum() and share and not reading.faulty
            if perfect and explained(rows, reading)[0] == _exact(rows).sum():
                return reading
            if share >= readings.MOST:
                scored.append((count, reading))
        if scored:
            leaders = sorted(scored, key=lambda pair: -pair[0])[: 2 if rows.kind == "law" else 8]
            return max((r for _, r in leaders), key=lambda reading: explained(rows, reading)[0])
    return None
