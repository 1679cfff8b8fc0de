"""A contract's formula as a few lines of text, and its value in floats. No verdict rests on it.

A line is `name = expression`, in NumPy's operators and the functions below. The last line is the
output. Every array has all the axes, with size 1 where it lacks one, and a letter stands for both
an axis and its size. J is a second index along the time steps, atoms or states.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from types import CodeType
from typing import Any, TypeAlias

import numpy as np

from tdcheck.checks.audits.arguments import Array

Scope: TypeAlias = dict[str, Any]
Rewrite: TypeAlias = Mapping[str, str]
"""Pieces of a formula, and what replaces each."""


class Axis(int):
    """A size that knows its place among the axes."""

    place: int


def rewritten(formula: str, rewrite: Rewrite) -> str:
    for old, new in rewrite.items():
        formula = formula.replace(old, new)
    return formula


def laid_out(array: Array, letters: str, axes: Sequence[str]) -> Array:
    """The array with all the axes. A letter that comes twice is J the second time."""
    places = [axes.index("J" if a in letters[:i] else a) for i, a in enumerate(letters)]
    shape = [array.shape[places.index(i)] if i in places else 1 for i in range(len(axes))]
    return array.transpose(sorted(range(array.ndim), key=places.__getitem__)).reshape(shape)


def _along(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of an array whose last axis is the one that counts, for any axis."""

    def turned(x: Array, axis: Axis) -> Any:
        return function(x.swapaxes(axis.place, -1)).swapaxes(axis.place, -1)

    return turned


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, axis: function(x, axis=axis.place, keepdims=True)


def _log_softmax(x: Array) -> Any:
    return x - np.logaddexp.reduce(x, axis=-1, keepdims=True)


def _scattered(index: Array, mass: Array, axis: Axis, *, adding: bool) -> Array:
    index, mass = np.broadcast_arrays(index.astype(int), mass)
    found = np.zeros((*mass.shape[: axis.place], axis, *mass.shape[axis.place + 1 :]))
    places: list[Array] = list(np.indices(mass.shape, sparse=True))
    places[axis.place] = index
    if adding:
        np.add.at(found, tuple(places), mass)
    else:
        found[tuple(places)] = mass
    return found


def _projected(values: Array, probs: Array, atoms: Array, axis: Axis) -> Array:
    grid = atoms.ravel()
    position = ((values - grid[0]) / np.ptp(grid)).clip(0, 1) * (axis - 1)
    lower = np.minimum(position // 1, axis - 2)
    shares = (lower, lower + 1 - position), (lower + 1, position - lower)
    return np.add(*(_scattered(index, probs * x, axis, adding=True) for index, x in shares))


def _ahead(x: Array, time: Axis, steps: Axis) -> Any:
    padded = np.concatenate([x, np.zeros_like(x)], time.place)
    windows = np.lib.stride_tricks.sliding_window_view(padded, steps, time.place)
    return windows.take(range(time), time.place).swapaxes(steps.place, -1)[..., 0]


ALONG_AN_AXIS = {
    **{f.__name__: _reduction(f) for f in (np.sum, np.mean, np.max, np.min, np.median, np.std)},
    "first": _along(lambda x: x[..., :1]),
    "last": _along(lambda x: x[..., -1:]),
    "without_first": _along(lambda x: x[..., 1:]),
    "without_last": _along(lambda x: x[..., :-1]),
    "sort": _along(np.sort),
    "reverse": _along(lambda x: x[..., ::-1]),
    "cumsum": _along(lambda x: x.cumsum(-1)),
    "cumprod": _along(lambda x: x.cumprod(-1)),
    "softmax": _along(lambda x: np.exp(_log_softmax(x))),
    "log_softmax": _along(_log_softmax),
    "normalise": _along(lambda x: x / x.sum(-1, keepdims=True)),
    "centre": _along(lambda x: x - x.mean(-1, keepdims=True)),
    "standardise": _along(lambda x: _standardised(x, axis=-1)),
    "one_hot_argmax": _along(lambda x: np.eye(x.shape[-1])[x.argmax(-1)]),
    "next": _along(lambda x: np.concatenate([x[..., 1:], np.zeros_like(x[..., :1])], -1)),
    "next_or_last": _along(lambda x: np.concatenate([x[..., 1:], x[..., -1:]], -1)),
    "next_wrapped": _along(lambda x: np.concatenate([x[..., 1:], x[..., :1]], -1)),
    "previous": _along(lambda x: np.concatenate([np.zeros_like(x[..., :1]), x[..., :-1]], -1)),
    "previous_or_first": _along(lambda x: np.concatenate([x[..., :1], x[..., :-1]], -1)),
    "previous_wrapped": _along(lambda x: np.concatenate([x[..., -1:], x[..., :-1]], -1)),
}
"""Each takes an array and an axis. `next` and `previous` give 0 past the end."""


def _standardised(x: Array, axis: int | None = None, ddof: int = 0) -> Any:
    spread = x.std(axis, keepdims=True, ddof=ddof if x.size > 1 else 0)
    return (x - x.mean(axis, keepdims=True)) / (spread + 1e-8)


FUNCTIONS: Scope = {
    **ALONG_AN_AXIS,
    **{name: getattr(np, name) for name in ("abs", "sign", "exp", "log", "sqrt", "tanh", "inf")},
    **{name: getattr(np, name) for name in ("minimum", "maximum", "where", "trunc", "round")},
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "symlog": lambda x: np.sign(x) * np.log1p(abs(x)),
    "float16": lambda x: x.astype(np.float16).astype(float),
    "mean_of_all": partial(np.mean, keepdims=True),
    "max_of_all": partial(np.max, keepdims=True),
    "min_of_all": partial(np.min, keepdims=True),
    "standardise_all": _standardised,
    "standardise_all_unbiased": partial(_standardised, ddof=1),
    "int": lambda x: x.astype(int),
    "take": lambda x, index, axis: np.take_along_axis(x, index.astype(int), axis.place),
    "keep": lambda x, n, axis: x.take(range(x.shape[axis.place])[: int(np.max(n))], axis.place),
    "add_at": partial(_scattered, adding=True),
    "write_at": partial(_scattered, adding=False),
    "ahead": _ahead,
    "project": _projected,
    "pooled": lambda x: x.reshape(len(x), *[1] * (x.ndim - 2), -1),
    "swap_axes": lambda x, a, b: x.swapaxes(a.place, b.place),
    "transpose_then_reshape": lambda x, a, b: x.swapaxes(a.place, b.place).reshape(x.shape),
    "reshape_then_transpose": lambda x, a, b: x.reshape(
        x.swapaxes(a.place, b.place).shape
    ).swapaxes(a.place, b.place),
}


def scope_of(sizes: Mapping[str, int], snap: float, *, last_tie: bool = False) -> Scope:
    """The axes and the functions. A number within `snap` of a whole one counts as that number.

    If `snap` is negative, it counts as a little less.
    """

    def argmax(x: Array) -> Any:
        first = x[..., :: -1 if last_tie else 1].argmax(-1, keepdims=True)
        return x.shape[-1] - 1 - first if last_tie else first

    def index(axis: Axis) -> Array:
        return np.arange(axis).reshape([-1 if i == axis.place else 1 for i in range(len(sizes))])

    axes = {letter: Axis(size) for letter, size in sizes.items()}
    for place, axis in enumerate(axes.values()):
        axis.place = place
    return {
        **FUNCTIONS,
        **axes,
        "index": index,
        "is_first": lambda axis: index(axis) == 0,
        "is_last": lambda axis: index(axis) == axis - 1,
        "argmax": _along(argmax),
        "argmin": _along(lambda x: argmax(-x)),
        "floor": lambda x: np.floor(x + snap),
        "ceil": lambda x: np.ceil(x - abs(snap)),
        "index_below": lambda x: np.floor(x - abs(snap) if last_tie else x + snap),
        "nearest": lambda x: np.floor(x + 0.5) if last_tie else np.ceil(x - 0.5),
    }


@lru_cache(maxsize=4096)
def _compiled(line: str) -> tuple[str, CodeType]:
    name, _, expression = line.partition(" = ")
    return name, compile(expression, "<formula>", "eval")


def run(lines: Sequence[str], scope: Scope) -> Array:
    """The value of the last line. Each name is added to the scope.

    A line that mentions its own name is a recursion over time, and is repeated until it settles.
    """
    for name, code in map(_compiled, lines):
        if name in code.co_names and "T" in scope:
            scope[name] = np.zeros(scope["rewards"].shape)
            for _ in range(scope["T"]):
                before, scope[name] = scope[name], eval(code, scope)
                if (before == scope[name]).all():
                    break
        else:
            scope[name] = eval(code, scope)
    return np.asarray(scope[name], float)
