"""Readings to try on a head that gives values, with their numbers estimated by regression."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from tdcheck.checks.agents import bootstraps, losses, targets
from tdcheck.checks.agents.bootstraps import Bootstrap
from tdcheck.checks.agents.experience import Array
from tdcheck.checks.agents.rows import Rows
from tdcheck.checks.agents.targets import Reading, Term

LONGEST_WINDOW = 10
MOST = 0.9
"""The share of the plain rows that a reading must explain to be taken as the script's."""


def stages(rows: Rows) -> Iterator[Iterator[Reading]]:
    known = list(bootstraps.of_values(rows))
    right, wrong = [b for b in known if not b.fault], [b for b in known if b.fault]
    spans: list[int | None] = [1]
    if not rows.tabular:
        spans += [None] if rows.kind != "critic" else []
        spans += range(2, LONGEST_WINDOW + 1)

    def stage(chosen: list[Bootstrap], spans: Any, *starts: dict[str, Any]) -> Iterator[Reading]:
        for n, bootstrap, start in product(spans, chosen, starts or [{}]):
            yield from _regressed(rows, Reading(bootstrap, 1.0, n, **start))

    first = np.zeros(len(rows), int)
    terms = [{"term": term} for term in _terms(rows)]
    yield stage(right, spans)
    if terms:
        maxima = right[:1] if rows.tabular else right
        yield stage(maxima, spans[:1], *terms)
        yield stage(maxima, spans[1:5], *terms)
    yield stage(right, spans, {"squash": "sign"})
    yield stage(wrong, spans[:4], {}, *([] if rows.tabular else terms))
    if rows.kind == "action":
        now = [source for source in rows.seen if source.when == "now"]
        yield _voted(rows, {bootstraps.any_action(s): rows.look(s, first) for s in now})
    if not rows.tabular:
        yield _voted(rows, {bootstraps.any_row(b): b.value(rows, first, 1)[:, None] for b in right})


def _terms(rows: Rows) -> list[Term]:
    if not rows.tabular:
        return [Term(name, "update") for name in rows.terms]
    if "mean" not in rows.terms:
        return []
    named = [Term("mean", "run", name) for name in rows.terms if name != "mean"]
    return [Term("mean", "run"), *named, Term("mean", "episode")]


def _trimmed(design: Array, y: Array) -> Array | None:
    """Least squares on the rows that fit best, or None if even those are far from a plane."""
    kept = np.arange(len(y))
    if len(y) < design.shape[1] + 4:
        return None
    for share in 0.9, 0.75, 0.6, 0.6:
        coefficients = np.linalg.lstsq(design[kept], y[kept])[0]
        errors = np.abs(design @ coefficients - y)
        kept = np.argsort(errors)[: max(int(share * len(y)), design.shape[1] + 2)]
    return coefficients if np.median(errors) < 1e-4 * (1 + np.median(np.abs(y))) else None


def _regressed(rows: Rows, start: Reading) -> Iterator[Reading]:
    """On plain rows a target is linear in the rewards, the next value and the next target."""
    n, term = start.n or 1, start.term
    rows = rows.take(targets.plain(rows, start.n) & np.isfinite(rows.target))
    if len(rows) < 8:
        return
    value = start.bootstrap.value(rows, np.full(len(rows), n - 1), 1.0)
    extra = [rows.prediction] if rows.tabular else []
    usable = np.ones(len(rows), bool)
    if start.n is None:
        extra = [rows.following]
        if np.isnan(value).mean() > 0.5:  # A return with λ = 1 needs no values on its way.
            value = np.zeros(len(rows))
    elif term and term.weight:
        value = value + rows.terms[term.weight] * rows.terms[term.name]
    elif term:
        group = targets.groups(rows, term)
        names, counts = np.unique(group, return_counts=True)
        largest = names[np.argsort(-counts)[:8]]
        extra += [rows.terms[term.name] * (group == name) for name in largest]
        usable = np.isin(group, largest)
    earned = [targets.rewards(rows, start, k) for k in range(n)]
    design = np.column_stack([value, np.ones(len(rows)), *earned, *extra])
    usable &= np.isfinite(design).all(1)
    found = _trimmed(design[usable], rows.target[usable])
    if found is None:
        return
    rows = rows.take(usable)
    for reading in _interpreted(found, start, rows.tabular):
        if np.isfinite(reading.discount) and (abs(reading.discount) > 0.01 or not term):
            short = snapped(rows, reading)
            outside = not 0 <= short.discount <= 1 or not 0 <= short.lam <= 1
            short = replace(short, fault="discount-range") if outside else short
            if short.scale > 0:
                yield short
                yield replace(short, squash=short.squash or "clip")


def _interpreted(found: Array, start: Reading, tabular: bool) -> Iterator[Reading]:
    """The readings that a regression's coefficients suggest."""
    n = start.n or 1
    on_value, constant, *on_rewards = found[: n + 2].tolist()
    discount = float(np.sign(on_value) * abs(on_value) ** (1 / n))
    reading = replace(start, discount=discount)
    if start.n is None:
        discount = on_value + float(found[-1])
        reading = replace(start, discount=discount, lam=float(found[-1]) / (discount or 1))
    yield reading
    total = sum(discount**k for k in range(n)) or 1
    scaled = replace(reading, scale=on_rewards[0], shift=constant / total)
    if max(abs(scaled.scale - 1), abs(scaled.shift)) > 1e-4:
        yield scaled
    ratio = on_rewards[1] / on_rewards[0] if n > 1 and on_rewards[0] else 0
    if ratio > 0.1 and abs(ratio - discount) > 1e-4:
        yield replace(scaled, discount=ratio, last_discount=on_value, fault="window-discount")
    if tabular and abs(found[3]) > 1e-4:
        yield replace(reading, own=float(found[3]), fault="old-value")


def shortest(number: float, room: float) -> float:
    rounded = (round(number, digits) for digits in range(12))
    return next((x for x in rounded if abs(x - number) <= room * max(1, abs(number))), number) + 0.0


def snapped(rows: Rows, reading: Reading) -> Reading:
    """The reading with the shortest decimals that fits about as well as the estimate."""

    def misfit(candidate: Reading) -> float:
        part = targets.with_term(rows, candidate)
        along = None if candidate.n else targets.to_next_target(part, candidate)
        found = losses.compare(part, candidate, along)
        errors = np.nan_to_num(np.abs(found.expected - found.actual).max(1), nan=np.inf)
        return float(np.sort(errors)[len(errors) * 3 // 4]) if len(errors) else np.inf

    candidates = []
    for room in 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-9:
        names = "discount", "lam", "scale", "shift", "own", "last_discount", "kappa"
        numbers: dict[str, Any] = {
            n: shortest(x, room) for n in names if (x := getattr(reading, n))
        }
        if reading.support:
            numbers["support"] = tuple(shortest(end, room) for end in reading.support)
        candidates.append(replace(reading, **numbers))
    misfits = {candidate: misfit(candidate) for candidate in dict.fromkeys(candidates)}
    floor = 1e-12 if rows.tabular else 1e-7
    return next(c for c, error in misfits.items() if error <= 3 * min(misfits.values()) + floor)


def _voted(rows: Rows, offers: dict[Bootstrap, Array]) -> Iterator[Reading]:
    """For rows that defy a regression. Each value votes for the γ that would explain its row."""
    wanted = rows.target - rows.experience.reward[rows.step]
    for bootstrap, values in offers.items():
        with np.errstate(all="ignore"):
            votes = np.round(wanted[:, None] / values, 4)
        discounts, counts = np.unique(votes[(votes > 0) & (votes <= 1)], return_counts=True)
        if len(counts):
            yield Reading(bootstrap, float(discounts[counts.argmax()]))
