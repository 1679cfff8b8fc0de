"""One panel of a figure, drawn by Matplotlib as SVG whose text stays text.

Margins are fixed and ticks are plain text, as layout engines and mathtext would take most of a
report's time.
"""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import NDArray

from tdcheck.checks.results.records import Panel, Series
from tdcheck.reports.figures.legends import GREY, LINE, WIDTH, Key, Legend, Palette
from tdcheck.reports.text import counted, wrapped

LEFT, RIGHT, BELOW, HEIGHT = 54, 14, 36, 165
"""In points: the margins of the axes, and their height."""
FEW = 8
TITLE = 44
"""The letters in a line of a title."""
LARGEST = 1e100
"""A number beyond this is left out like an infinite one, since its axis could overflow."""
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tdcheck",
    "text.parse_math": False,
    "savefig.transparent": True,
    "font.size": 9.5,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titley": 1.0,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "grid.color": "#ececec",
    "grid.linewidth": 0.6,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "lines.linewidth": 1.25,
    "lines.markersize": 4,
}
SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
POWER = re.compile(
    r"(?<=[\w)])(?:\^|\*\*)(?:\(([^()<]+)\)|([-−]?(?:[\d.]*\d|\w+(?:\([^()<]*\))?)))"
)
"""A caret and its exponent: what is in brackets, or else a signed number, name or call."""

Floats = NDArray[np.float64]


class Piece(NamedTuple):
    svg: str
    height: float
    description: str


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # The text stays text, so the reader's fonts draw what Matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@_styled()
def draw_panel(
    panel: Panel, palette: Palette, legend: Legend, title_lines: int, y_range: Sequence[float]
) -> Piece:
    """The axes of a figure line up if each leaves `title_lines` above and covers `y_range`."""
    width = WIDTH - LEFT - RIGHT
    tall = width if panel.square else HEIGHT
    x_label, y_label = wrapped(panel.x_label, 52), wrapped(panel.y_label, int(tall / 4.3), 2)
    if left_out := sum(_left_out(panel, series) for series in panel.series):
        x_label.append(f"{counted(left_out, 'point')} off the scale (zero or not finite)")
    below = BELOW + legend.height + LINE * len(x_label[1:])
    height = below + tall + 10 + LINE * title_lines
    canvas = Canvas((WIDTH / 72, height / 72))
    axes = canvas.add_axes((LEFT / WIDTH, below / height, width / WIDTH, tall / height))
    _fill(axes, panel, palette, y_range)
    axes.set_title("\n".join(wrapped(panel.title, TITLE)))
    axes.set_xlabel("\n".join(x_label))
    axes.set_ylabel("\n".join(y_label), va="top", linespacing=1)
    axes.xaxis.set_label_coords(0.5, -18 / tall)
    inset = 8 if len(y_label) == 1 else 3
    axes.yaxis.set_label_coords((inset - LEFT) / width, 0.5)
    _ticks(axes.xaxis, panel.log_x)
    _ticks(axes.yaxis, panel.log_y)
    legend.draw(canvas, LEFT)
    about = f"{panel.y_label} against {panel.x_label}"
    return Piece(_svg(canvas), height, f"{panel.title}: {about}" if panel.title else about)


@_styled()
def draw_legend(legend: Legend) -> Piece:
    canvas = Canvas((WIDTH / 72, legend.height / 72))
    legend.draw(canvas, LEFT)
    return Piece(_svg(canvas), legend.height, "; ".join(key.label for key in legend.keys))


def _fill(axes: Axes, panel: Panel, palette: Palette, y_range: Sequence[float]) -> None:
    if panel.log_x:
        axes.set_xscale("log")
    if panel.log_y:
        axes.set_yscale("log")
    for series in panel.series:
        _plot(axes, panel, series, palette.key(series))
    _frame(axes, panel, y_range)
    for series in panel.series:
        _band(axes, panel, series, palette.key(series))


def _showable(values: Sequence[float], log: bool) -> Floats:
    """The values, with NaN for each that the axis has no place for."""
    array = np.array(values, dtype=float)
    return np.where((np.abs(array) < LARGEST) & ((array > 1 / LARGEST) | (not log)), array, np.nan)


def _points(panel: Panel, series: Series) -> tuple[Floats, Floats]:
    count = min(len(series.x), len(series.y))
    return _showable(series.x[:count], panel.log_x), _showable(series.y[:count], panel.log_y)


def _left_out(panel: Panel, series: Series) -> int:
    x, y = _points(panel, series)
    return int((np.isnan(y) & ~np.isnan(x)).sum())


def _plot(axes: Axes, panel: Panel, series: Series, key: Key) -> None:
    x, y = _points(panel, series)
    shown = ~(np.isnan(x) | np.isnan(y))
    if shown.any() and series.style == "bars":
        _bars(axes, x[shown], y[shown], key)
    elif shown.any():
        # A point with no neighbour has no line to show it, and a line through few would mislead.
        lone = shown & ~np.append(shown[1:], False) & ~np.append(False, shown[:-1])
        lone |= key.style == "line" and len(x) <= FEW
        look = key.look()
        if lone.any() and key.style != "points":
            look |= {"marker": "o", "markersize": 3, "markevery": lone}
        axes.plot(x, y, **look)


def _bars(axes: Axes, x: Floats, y: Floats, key: Key) -> None:
    """All the bars as one outline, which is many times quicker than a patch for each."""
    gaps = np.diff(np.unique(x))
    half = 0.42 * (gaps.min() if len(gaps) else 1)
    corners = (x[:, None] + [-half, -half, half, half]).ravel()
    heights = (y[:, None] * [0, 1, 1, 0]).ravel()
    axes.fill(corners, heights, color=key.colour, alpha=0.55, linewidth=0)


def common_range(panel: Panel, panels: Sequence[Panel]) -> list[float]:
    """Panels of one quantity share a scale, unless that would squash one of them to a third."""
    alike = (p for p in panels if (p.y_label, p.log_y) == (panel.y_label, panel.log_y))
    ends = np.array([found for found in map(_range, alike) if found])
    scaled = np.log(ends) if panel.log_y else ends
    if len(ends) and np.diff(scaled).min() >= np.ptp(scaled) / 3:
        return [ends.min(), ends.max()]
    return _range(panel)


def _range(panel: Panel) -> list[float]:
    """The least and greatest y to show, if any. An exact curve may dive out of a log plot."""
    exact: list[float] = []
    others: list[float] = []
    for s in panel.series:
        values = [*s.y, *(s.low or ()), *(s.high or ()), *([0] if s.style == "bars" else ())]
        shown = _showable(values, panel.log_y)
        (exact if s.style in ("exact", "predicted") else others).extend(shown[~np.isnan(shown)])
    if panel.log_y and others:
        exact = list(np.maximum(exact, min(others) / 1000))
    return [min(exact + others), max(exact + others)] if exact or others else []


def _frame(axes: Axes, panel: Panel, y_range: Sequence[float]) -> None:
    if y_range:
        axes.dataLim.intervaly = y_range
        axes.update_datalim([(1, y) for y in y_range], updatex=False)
    with warnings.catch_warnings(action="ignore"):  # Of a constant, or no data: it widens the axis.
        axes.autoscale_view()
    axes.set_autoscale_on(False)
    if panel.square and not (panel.log_x or panel.log_y):
        (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
        half = max(right - left, top - bottom) / 2
        axes.set_xlim((left + right) / 2 - half, (left + right) / 2 + half)
        axes.set_ylim((bottom + top) / 2 - half, (bottom + top) / 2 + half)


def _band(axes: Axes, panel: Panel, series: Series, key: Key) -> None:
    """An end that is zero on a log scale, or infinite, runs to the edge of the plot."""
    if not (series.low and series.high and len(series.low) == len(series.high) == len(series.x)):
        return
    x = _showable(series.x, panel.log_x)
    low, high = np.clip([series.low, series.high], *axes.get_ylim())
    if series.style in ("points", "bars"):
        axes.vlines(x, low, high, color=key.colour, linewidth=0.9)
    else:
        step: Any = "post" if series.style == "steps" else None
        axes.fill_between(x, low, high, color=key.colour, alpha=0.18, linewidth=0, step=step)


def _ticks(axis: Axis, log: bool) -> None:
    low, high = axis.get_view_interval()
    powers = log and high / low > 100
    axis.set_minor_locator(NullLocator())
    if powers:
        axis.set_major_locator(LogLocator(numticks=9))
    elif log and high / low > 5:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=12))
    else:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: tick(value, powers)))


def tick(value: float, power: bool = False) -> str:
    """A tick's label. With `power`, every power of ten but 1 and 10 is written as one.

    >>> tick(-0.25), tick(2e-7), tick(1000, power=True)
    ('−0.25', '2·10⁻⁷', '10³')
    """
    digits, exponent = f"{value:.9e}".split("e")
    if int(exponent) in ((0, 1) if power else range(-3, 5)):
        return f"{value:,.10g}".replace("-", "−")
    factor = f"{float(digits):.10g}·".replace("-", "−").removeprefix("1·")
    return f"{factor}10{str(int(exponent)).translate(SUPERSCRIPT)}"


def _svg(canvas: Canvas) -> str:
    """With no date, so that one result gives one file, and no ids that two panels would share."""
    text = io.StringIO()
    blank = dict.fromkeys(["Date", "Creator", "Format", "Type"])
    canvas.savefig(text, format="svg", metadata=blank)
    svg = text.getvalue()
    svg = re.sub(r'<g id="[\w.]+">', "<g>", svg[svg.index("<svg") :])
    svg = re.sub(r' d="[^"<]*"', lambda path: re.sub(r"(\.\d\d)\d+", r"\1", path[0]), svg)
    return re.sub(r"\s*\n\s*", " ", POWER.sub(_raised, svg))


def _raised(power: re.Match[str]) -> str:
    """A space of no width brings the text back down, as Firefox has no `baseline-shift`."""
    exponent = (power[1] or power[2]).replace("-", "−")
    return f'<tspan dy="-3" font-size="80%">{exponent}</tspan><tspan dy="3">\u200b</tspan>'
