"""Rows under one reading: which of them are right, and a witness from those that are not."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tdcheck.checks.agents import losses, targets
from tdcheck.checks.agents.experience import Array
from tdcheck.checks.agents.records import WatchWitness
from tdcheck.checks.agents.rows import Rows
from tdcheck.checks.agents.targets import Reading, Span


@dataclass(frozen=True)
class Account:
    """Rows under one reading."""

    rows: Rows
    reading: Reading

    @cached_property
    def span(self) -> Span:
        return targets.span(self.rows, self.reading)

    @cached_property
    def comparison(self) -> losses.Comparison:
        return losses.compare(self.rows, self.reading, self.span)

    @cached_property
    def cut_short(self) -> Array:
        """The rows that are right for a window which stops earlier, and bootstraps there."""
        right = np.zeros(len(self.rows), bool)
        for length in range(1, int(self.span.length.max())):
            open_ = np.flatnonzero(~self.comparison.fits & ~right & (self.span.length > length))
            if self.rows.kind != "law":
                open_ = open_[np.isfinite(self.rows.target[open_])]
            if len(open_):
                part = self.rows.take(open_)
                along = targets.span(part, self.reading, np.full(len(part), length))
                right[open_] = losses.compare(part, self.reading, along).fits
        return right

    @cached_property
    def wrong(self) -> Array:
        wrong = ~self.comparison.fits & ~self.cut_short
        if self.reading.bootstrap.doubt:
            wrong &= ~(
                self.span.alive & self.reading.bootstrap.doubt(self.rows, self.span.length - 1)
            )
        if self.rows.kind != "law" and (self.cut_short.any() or self.reading.n is None):
            wrong &= np.isfinite(self.rows.target)  # A sign alone cannot tell where it was cut.
        return wrong

    @cached_property
    def kinds(self) -> dict[str, Array]:
        """Each row by how its window ends."""
        last = self.rows.step + self.span.length - 1
        terminated = self.rows.experience.terminated[last]
        truncated = self.rows.experience.truncated[last] & ~terminated
        return {"inner": ~terminated & ~truncated, "terminated": terminated, "truncated": truncated}

    def take(self, chosen: Array) -> "Account":
        return Account(self.rows.take(chosen), self.reading)

    def fits(self, along: Span, reading: Reading | None = None) -> Array:
        return losses.compare(self.rows, reading or self.reading, along).fits

    def witness(self, chosen: Array) -> WatchWitness:
        """The plainest of some wrong rows: with both numbers known, short and early."""
        found, rows = self.comparison, self.rows
        unknown = np.isnan(found.expected[:, 0]) & (self._ours() < 0)
        order = np.lexsort(
            (
                rows.update,
                targets.unusual(rows, 1),
                self.span.length,
                unknown,
                np.isnan(found.actual[:, 0]),
            )
        )
        return self.take(order[chosen[order]][:1])._alone()

    def _ours(self) -> Array:
        return self.rows.ours[np.arange(len(self.rows)), self.span.length - 1]

    def _alone(self) -> WatchWitness:
        row, reading, along = self.rows, self.reading, self.span
        length, remark = int(along.length[0]), ""
        if along.alive[0] and np.isnan(along.tail).any():
            remark = " The script never evaluated the next observation."
            if self._ours()[0] >= 0:
                seen = {s: np.where(at < 0, row.ours, at) for s, at in row.seen.items()}
                row = replace(row, seen=seen)
                along = targets.span(row, reading)
                remark += " Its value here is from the online network."
        expected, actual, bound, _ = (x[0] for x in losses.compare(row, reading, along))
        if reading.kappa is not None and np.isfinite(expected).all():
            expected = losses.exact_quantile_gradient(row, reading, along)
        at = int(np.nan_to_num(np.abs(expected - actual)).argmax())
        quantity, working = "the target", _working(row, reading, along)
        if row.kind == "law":
            quantity = (
                f"the target's mass on atom {at}"
                if reading.support
                else f"the gradient in quantile {at}"
            )
        elif np.isnan(actual[at]):
            side = "below" if row.gradient[0] > 0 else "above"
            remark += (
                f" The script's target lies far {side} the prediction {row.prediction[0]:.6g}."
            )
        return WatchWitness(
            quantity=quantity,
            expected=_known(expected[at]),
            actual=_known(actual[at]),
            bound=_known(bound[at]) or 0.0,
            working=working + remark,
            update=row.update[0],
            transitions=[row.experience.transition(row.step[0] + k) for k in range(length)],
        )


def _known(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None


def _working(row: Rows, reading: Reading, along: Span) -> str:
    length, discount = int(along.length[0]), reading.discount
    if length > 1 and reading.lam != 1:
        return f"The λ-return over {length} steps."
    parts = [f"{targets.rewards(row, reading, k)[0]:.6g}" for k in range(length)]
    if along.alive[0]:
        known = along.tail.ndim == 1 and np.isfinite(along.tail[0])
        parts.append(f"{along.tail[0]:.6g}" if known else "(next value)")
    weighted = [f"{discount**k:.6g} × {part}" if k else part for k, part in enumerate(parts)]
    ending = "." if along.alive[0] else ", with no next value, as the episode terminated."
    return "Expected " + " + ".join(weighted) + ending
