"""The figures of convergence runs, as data."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import accumulate
from math import ceil
from typing import Any

from tdcheck.checks.results.predictions import PredictedPoint, Prediction
from tdcheck.checks.results.records import (
    ClaimResult,
    Figure,
    Limit,
    Panel,
    PredictedRun,
    Run,
    Series,
)
from tdcheck.reports.ranking import R, by_limit

RUNS_A_PANEL, STATES_DRAWN, POINTS_DRAWN = 6, 6, 500
EXTENSION = 1000
"""A prediction is drawn to this many times the run's updates."""
CONSTANT = re.compile(r"\d*\.?\d+(e-\d+|/\d+)?")


def _errors(run: Run, label: str, group: str | None = None) -> Series:
    points = [point for point in run.checkpoints if point.step]
    return Series(
        label=label,
        group=group,
        x=[point.step for point in points],
        y=[point.error.median for point in points],
        low=[point.error.low for point in points],
        high=[point.error.high for point in points],
    )


def _error_panel(series: list[Series], norm: str, title: str = "") -> Panel:
    """On log-log axes, unless there is no positive error to draw."""
    log = any(0 < y < float("inf") for s in series if s.style != "guide" for y in s.y)
    return Panel(title=title, x_label="updates", y_label=norm, series=series, log_x=True, log_y=log)


def claim_errors(claim: ClaimResult) -> Figure | None:
    """All the convergence runs of a claim's evidence."""
    runs = [(e.check or e.run.name, e.run) for e in claim.evidence if e.run]
    count, panels = ceil(len(runs) / RUNS_A_PANEL), []
    for index in range(count):
        part = runs[index * len(runs) // count : (index + 1) * len(runs) // count]
        norm, *others = {run.norm for _, run in part}
        series = [_errors(run, label, str(i)) for i, (label, run) in enumerate(part)]
        panels.append(_error_panel(series, "error, each in its own norm" if others else norm))
    caption = (
        "The distance from the limit in each run: the median over replicas, "
        "in a confidence band for that median."
    )
    return Figure(name=f"{claim.id}-error", caption=caption, panels=panels) if runs else None


def _panels_of(runs: Sequence[R]) -> Iterator[tuple[str, list[R]]]:
    """A title and the runs of each panel. They share a limit."""
    for group in by_limit(runs):
        for first in range(0, len(group), RUNS_A_PANEL):
            yield f"Limit: {group[0].limit.name}", group[first : first + RUNS_A_PANEL]


def _predicted(prediction: Prediction, reach: float) -> list[PredictedPoint]:
    points = prediction.checkpoints + prediction.later
    return [point for point in points if 0 < point.step <= reach]


def _dashed(label: str, points: list[PredictedPoint], y: list[float], **more: Any) -> Series:
    return Series(label=label, x=[point.step for point in points], y=y, style="predicted", **more)


def _guides(runs: Sequence[Run] | Sequence[PredictedRun]) -> list[Series]:
    bounds = {k: y for run in runs if run.bound for k, y in run.bound.values.items()}
    x = sorted(bounds)
    return [Series(label="the bound", x=[*x], y=[bounds[k] for k in x], style="exact")] if x else []


def run_errors(runs: Sequence[Run], required: float | None) -> Figure:
    panels = []
    for title, alike in _panels_of(runs):
        series = [_errors(run, run.name) for run in alike]
        last = max(run.checkpoints[-1].step for run in alike)
        for run in alike:
            if points := run.prediction and _predicted(run.prediction, EXTENSION * last):
                label = "predicted" if len(alike) == 1 else f"{run.name}, predicted"
                series.append(
                    _dashed(label, points, [p.error.median for p in points], group=run.name)
                )
        if required is not None:
            series.append(
                Series(label="required error", x=[1, last], y=[required] * 2, style="guide")
            )
        panels.append(_error_panel(series + _guides(alike), alike[0].norm, title))
    bands = "; ".join(dict.fromkeys(run.band for run in runs))
    caption = f"The distance from the limit. Each band holds {bands}."
    if any(run.prediction and run.prediction.checkpoints for run in runs):
        caption += (
            " A dashed curve in a run’s colour is its predicted median, which proves nothing."
        )
    return Figure(name="error", caption=caption, panels=panels)


def _reach(runs: Sequence[PredictedRun]) -> float:
    return max(max(EXTENSION * r.checkpoints[-1].step, 10 * (r.steps_needed or 0)) for r in runs)


def predicted_errors(runs: Sequence[PredictedRun]) -> Figure | None:
    panels = []
    for title, alike in _panels_of([run for run in runs if run.checkpoints]):
        series = []
        for run in alike:
            points = _predicted(run, _reach(alike))
            y, high = [p.error.median for p in points], [p.error.high for p in points]
            series.append(_dashed(run.name, points, y, low=y, high=high))
        panels.append(_error_panel(series + _guides(alike), f"predicted {alike[0].norm}", title))
    share = 100 * max((run.confidence or 0 for run in runs), default=0)
    caption = (
        f"The predicted median error, shaded up to the error that {share:g}% of runs stay below."
    )
    return Figure(name="predicted-error", caption=caption, panels=panels) if panels else None


def predicted_parts(runs: Sequence[PredictedRun]) -> Figure | None:
    panels = []
    for run in (run for run in runs if run.checkpoints):
        points = _predicted(run, _reach([run]))
        biased = [p for p in points if p.bias >= p.noise / 1000]  # It may dive out of the plot.
        series = [
            _dashed("predicted bias", biased, [p.bias for p in biased]),
            _dashed("predicted noise", points, [p.noise for p in points]),
        ]
        panels.append(_error_panel(series, f"predicted {run.norm}", run.name))
    caption = "The predicted error’s two sources: its mean, and its median spread about that mean."
    return Figure(name="predicted-parts", caption=caption, panels=panels) if panels else None


def measures(runs: Sequence[Run]) -> Iterator[Figure]:
    """For each measure its curves or, where many constant steps are compared, their means."""
    for index, first in enumerate(runs[0].curves if runs else ()):
        # Returns and true values do not depend on a run's limit.
        groups = [list(runs)] if first.measure in ("return", "mean") else by_limit(runs)
        sizes = {run.step_size for run in runs}
        swept = len(sizes) > 2 and all(map(CONSTANT.fullmatch, sizes))
        if swept and first.against == "episodes":
            panels = [_sweep(group, index) for group in groups]
            caption = f"The mean over the replicas and over their first {len(first.x):,} episodes."
        else:
            panels = [_curves(group, index) for group in groups]
            caption = "The mean over the replicas, with one standard error on each side."
            if first.against == "episodes" and len(first.x) >= 100:  # The first dwarf the rest.
                panels += [_curves(group, index, len(first.x) // 10) for group in groups]
        yield Figure(name=f"measure-{first.measure}", caption=caption, panels=panels)


def _curves(runs: Sequence[Run], index: int, skip: int = 0) -> Panel:
    series = []
    for run in runs:
        curve = run.curves[index]
        x, mean = curve.x[skip:], curve.mean[skip:]
        spread = list(zip(curve.mean, curve.standard_error, strict=True))[skip:]
        low, high = [y - e for y, e in spread], [y + e for y, e in spread]
        series.append(Series(label=run.name, x=[*x], y=mean, low=low, high=high))
    log = curve.against == "updates"
    log_y = log and curve.measure != "return"
    label = f"{curve.against}, after the first {skip:,}" if skip else curve.against
    return Panel(x_label=label, y_label=curve.title, series=series, log_x=log, log_y=log_y)


def _sweep(runs: Sequence[Run], index: int) -> Panel:
    lines: dict[str, dict[float, float]] = {}
    for run in runs:
        label = f"{run.algorithm}, {run.variant}" if run.variant else run.algorithm
        if (overall := run.curves[index].overall) is not None:
            lines.setdefault(label, {})[as_float(run.step_size)] = overall
    series = [
        Series(label=label, x=sorted(line), y=[line[x] for x in sorted(line)])
        for label, line in lines.items()
    ]
    return Panel(x_label="step size α", y_label=runs[0].curves[index].title, series=series)


def bias_and_noise(runs: Sequence[Run]) -> Figure | None:
    """A panel for each run whose law is known."""
    panels = []
    for run in runs:
        known = [
            (point.step, point.bias, point.deviation)
            for point in run.checkpoints
            if point.step and point.bias is not None and point.deviation is not None
        ]
        if known:
            steps, bias, deviation = map(list, zip(*known, strict=True))
            series = [
                _errors(run, "measured error"),
                Series(label="exact bias", x=steps, y=bias, style="exact"),
                Series(label="exact standard deviation", x=steps, y=deviation, style="exact"),
            ]
            panels.append(_error_panel(series, run.norm, run.name))
    caption = (
        "The error beside its two sources, which come from theory and not from the run: the "
        "distance from the mean iterate to the limit, and the largest standard deviation of an "
        "entry. They are drawn as far as the law of the iterates was computed."
    )
    return Figure(name="bias-and-noise", caption=caption, panels=panels) if panels else None


def as_float(text: str) -> float:
    """A fraction or decimal of a result, at any length."""
    top, _, bottom = text.partition("/")
    return float(Decimal(top) / Decimal(bottom or 1))


def entries(runs: Sequence[Run]) -> list[str]:
    """The states or pairs of a limit that some of its runs reach."""
    never = set.intersection(*(set(run.unreached) for run in runs))
    return [name for name in runs[0].limit.values if name not in never]


def is_scalar(limit: Limit) -> bool:
    return not limit.upper and all(len(row) == 1 for row in limit.values.values())


def limit_and_estimates(runs: Sequence[Run]) -> Figure | None:
    """Where runs with one limit ended, against that limit."""
    names, limit = entries(runs), runs[0].limit
    runs = [run for run in runs if run.estimate]
    if not (names and runs):
        return None
    caption = "The limit against the mean of the replicas’ last tables."
    count = min(len(names), POINTS_DRAWN if is_scalar(limit) else STATES_DRAWN)
    chosen = [names[i * (len(names) - 1) // max(count - 1, 1)] for i in range(count)]
    if count < len(names):
        caption += f" These are {count} of the {len(names):,} entries, evenly spaced."
    if is_scalar(limit):
        panels = [_values(runs, chosen)]
        caption += " Each point is one entry, and lies on the diagonal if it has converged."
    else:
        panels = [_distribution(runs, name) for name in chosen]
        if limit.upper and limit.upper != limit.values:
            caption += " Where the limit is a set, both of its ends are dashed."
    return Figure(name=f"limit-{runs[0].algorithm}", caption=caption, panels=panels)


def _values(runs: Sequence[Run], names: list[str]) -> Panel:
    exact = {name: as_float(runs[0].limit.values[name][0]) for name in names}
    ends = [min(exact.values()), max(exact.values())]
    series = [Series(label="estimate = limit", x=ends, y=ends, style="guide")]
    for run in runs:
        reached = sorted(exact.keys() & run.estimate.keys() - set(run.unreached))
        x, y = [exact[name] for name in reached], [run.estimate[name][0] for name in reached]
        series.append(Series(label=run.name, x=x, y=y, style="points"))
    return Panel(x_label="limit", y_label="estimate", series=series)


def _distribution(runs: Sequence[Run], name: str) -> Panel:
    limit = runs[0].limit
    rows = {run.name: run.estimate[name] for run in runs if name in run.estimate}
    ends = [limit.values[name]]
    if limit.upper and limit.upper[name] != ends[0]:
        ends.append(limit.upper[name])
    series = []
    for label, row in [*rows.items(), *(("limit", list(map(as_float, end))) for end in ends)]:
        if limit.support:
            atoms = list(map(as_float, limit.support))
            x, y = _staircase([atoms[0], *atoms], [0, *accumulate(row)])
        elif limit.upper:
            x, y = _staircase([i / len(row) for i in range(len(row) + 1)], [*row, row[-1]])
        else:
            x, y = list(range(len(row))), row
        series.append(Series(label=label, x=x, y=y, style="line" if label in rows else "exact"))
    axes = ("level", "quantile of the return") if limit.upper else ("column", "value")
    x_label, y_label = ("return", "cumulative probability") if limit.support else axes
    return Panel(title=runs[0].entry(name), x_label=x_label, y_label=y_label, series=series)


def _staircase(x: list[float], y: list[float]) -> tuple[list[float], list[float]]:
    """Each height holds until the next x."""
    return [at for at in x for _ in range(2)][1:], [at for at in y for _ in range(2)][:-1]
