"""The ways in which a script may get the value of the next state, right and wrong."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, permutations, product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from tdcheck.checks.agents.experience import Array
from tdcheck.checks.agents.rows import EPS, OWN, Rows, Source


class Bootstrap(NamedTuple):
    name: str
    sources: tuple[Source, ...]
    value: Callable[[Rows, Array, float], Array]
    """Of the rows, a column for each, and γ."""
    fault: str | None = None
    doubt: Callable[[Rows, Array], Array] | None = None
    """The rows in which rounding may have chosen another action."""


def _from(
    name: str, sources: tuple[Source, ...], combine: Any, fault: str | None = None
) -> Bootstrap:
    """A function of what each source gave for the next state."""
    return Bootstrap(
        name, sources, lambda rows, at, _: combine(*(rows.look(s, at) for s in sources)), fault
    )


def _pick(values: Array, actions: Array) -> Array:
    return values[np.arange(len(values)), actions]


def _nearest(rows: Rows, values: Array, discount: float) -> Array:
    """The value of whichever action comes closest to explaining a one-step target."""
    wanted = rows.target - rows.experience.reward[rows.step]
    return _pick(values, np.abs(discount * values - wanted[:, None]).argmin(1))


def _taken(source: Source, rows: Rows, column: Array, discount: float) -> Array:
    """Sarsa's. After the last step of an episode no action is taken, so any will do."""
    values, actions = rows.look(source, column), rows.experience.action[rows.later(column + 1), 0]
    taken = _pick(values, np.clip(actions.astype(int), 0, values.shape[1] - 1))
    return np.where(column < rows.left, taken, _nearest(rows, values, discount))


def _repeated(source: Source, rows: Rows, column: Array, _: float) -> Array:
    return _pick(rows.look(source, column), rows.column)


def _chosen_early(choosing: Source, rating: Source, rows: Rows, column: Array, _: float) -> Array:
    return _pick(rows.look(rating, column), rows.look(choosing, np.full(len(rows), OWN)).argmax(1))


def _of_actions(rows: Rows) -> Iterator[Bootstrap]:
    sources = sorted(rows.seen, key=lambda s: (s.when != "now", s.role != "target"))
    current = [source for source in sources if source.when == "now"]
    for source in sources:
        yield _from("max", (source,), lambda q: q.max(1))
    for a, b in permutations(current, 2):
        swapped = "double-swapped" if (a.role, b.role) == ("target", "online") else None
        yield _from("double", (a, b), lambda p, q: _pick(q, p.argmax(1)), swapped)
        if not swapped:
            yield Bootstrap("double", (a, b), partial(_chosen_early, a, b), "own-state")
    for source in current:
        yield Bootstrap("sarsa", (source,), partial(_taken, source))
    for a, b in combinations(current, 2):
        yield _from("clipped", (a, b), lambda p, q: np.minimum(p.max(1), q.max(1)))
        yield _from("clipped", (a, b), lambda p, q: np.minimum(p, q).max(1))
    for source in current:
        yield _from("max", (source,), lambda q: q.min(1), "minimum")
        yield Bootstrap("max", (source,), partial(_repeated, source), "same-action")
        yield _from("max", (source,), lambda q: q.argmax(1) + 0 * q[:, 0], "index")
        if not rows.tabular:
            yield Bootstrap("max", (source,), lambda r, _, __: r.highest, "batch-maximum")


def _of_critics(rows: Rows) -> Iterator[Bootstrap]:
    targets = tuple(source for source in rows.seen if source.role == "target")
    trained = tuple(source for source in rows.seen if source.role != "target")
    for group in filter(None, (targets, trained)):
        several = len(group) * rows.bank.shape[1] > 1
        if several:
            yield _from("least", group, lambda *q: np.hstack(q).min(1))
            yield _from("mean", group, lambda *q: np.hstack(q).mean(1))
        for source in group[:4]:
            yield _from("single", (source,), lambda q: q[:, 0])
        if several:
            yield _from("least", group, lambda *q: np.hstack(q).max(1), "greatest-critic")
    if len(rows.seen) > 2:  # Twins, of which one is asked in place of its target network.
        for pair in product(targets[:4], trained):
            yield _from("least", pair, lambda *q: np.hstack(q).min(1), "no-target-network")


def probabilities(values: Array) -> Array:
    """Rows that are probabilities already, perhaps with a floor, stay as they are."""
    given = (values.min(-1) >= 0) & (np.abs(values.sum(-1) - 1) < 0.25)
    return values if given.sum() > np.isfinite(values[..., 0]).sum() / 2 else softmax(values, -1)


def of_laws(rows: Rows, categorical: bool) -> Iterator[Bootstrap]:
    """The distribution of the action whose mean is greatest."""

    def laws(rows: Rows, source: Source, column: Array) -> tuple[Array, Array]:
        values = rows.look(source, column)
        if not categorical:
            return values, values.mean(2)
        values = probabilities(values)
        return values, values @ np.arange(values.shape[2])

    def greedy(choosing: Source, rating: Source) -> Bootstrap:
        def value(rows: Rows, column: Array, discount: float) -> Array:
            means = laws(rows, choosing, column)[1]
            chosen = _pick(laws(rows, rating, column)[0], means.argmax(1))
            return chosen + 0 * means[:, :1]  # Unknown if either is.

        def doubt(rows: Rows, column: Array) -> Array:
            values, means = laws(rows, choosing, column)
            size = values.shape[2]
            room = 2 * (size + 4) * EPS * (size if categorical else np.abs(values).max((1, 2)))
            if categorical:  # With a floor the masses differ, and the lowest atom counts too.
                room = room + size * np.ptp(values.sum(2), axis=1)
            best = np.sort(means, axis=1)
            return best[:, -1] - best[:, -2] <= room

        name = "max" if choosing == rating else "double"
        return Bootstrap(name, (choosing, rating), value, None, doubt)

    sources = sorted(rows.seen, key=lambda source: source.role != "target")
    for rating in [source for source in sources if source.role == sources[0].role]:
        yield from (greedy(choosing, rating) for choosing in sources)


def of_values(rows: Rows) -> Iterator[Bootstrap]:
    if rows.kind == "state":
        order = sorted(rows.seen, key=lambda s: (s.role != "online", s.when != "rollout"))
        found = [_from("value", (source,), lambda v: v[:, 0]) for source in order]
    else:
        found = list(_of_actions(rows) if rows.kind == "action" else _of_critics(rows))
    yield from found
    for right in [b for b in found if not b.fault and b.name != "sarsa"]:
        yield right._replace(value=partial(_at, OWN, right), fault="own-state")
        if not rows.tabular:
            yield right._replace(value=partial(_at, 0, right), fault="window-state")


def _at(column: int, right: Bootstrap, rows: Rows, _: Array, discount: float) -> Array:
    return right.value(rows, np.full(len(rows), column), discount)


def any_row(right: Bootstrap) -> Bootstrap:
    """The next value of whichever row of the update comes closest, or none, as if masked."""

    def value(rows: Rows, column: Array, discount: float) -> Array:
        values, found = np.nan_to_num(right.value(rows, column, discount)), np.zeros(len(rows))
        wanted = rows.target - rows.experience.reward[rows.step]
        for batch in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows.update)) + 1):
            offered = np.append(values[batch], 0)
            found[batch] = offered[np.abs(discount * offered - wanted[batch, None]).argmin(1)]
        return found

    return right._replace(value=value, fault="other-row")


def any_action(source: Source) -> Bootstrap:
    def value(rows: Rows, column: Array, discount: float) -> Array:
        return _nearest(rows, rows.look(source, column), discount)

    return Bootstrap("sarsa", (source,), value, "action-not-taken")
