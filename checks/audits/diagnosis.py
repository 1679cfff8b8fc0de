"""Which edit of the contract's formula, if any, reproduces a function. It changes no verdict."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, product
from math import prod
from typing import NamedTuple

import numpy as np

from tdcheck.checks.audits.answers import GUARDS, SINGLE, Call, Convention
from tdcheck.checks.audits.edits import Editor, difference
from tdcheck.checks.audits.fitting import Comparison
from tdcheck.checks.audits.formulas import rewritten
from tdcheck.checks.audits.judging import Judge
from tdcheck.checks.audits.styles import Shape

HINTS = {
    "batch-reduced": "The batch is reduced to one number. Let the wrapper return one for each row.",
    "squeezed": "An axis is missing. A squeeze() without an axis also drops a batch of one.",
    "extra-axis": "There is an extra axis of size 1, which broadcasts silently in a loss. Drop it.",
    "column-meets-row": "A [B, 1] column met a [B] row, and broadcast to [B, B].",
    "single-precision": "The answer is right to float32 accuracy only. If that is intended, audit "
    "without --dtype float64; in JAX, float64 needs JAX_ENABLE_X64=1.",
}
"""For the faults that code for any contract can have."""

SHAPES: dict[str, Callable[[Shape, Shape], bool]] = {
    "batch-reduced": lambda got, due: got == (),
    "squeezed": lambda got, due: got == tuple(n for n in due if n != 1),
    "extra-axis": lambda got, due: prod(got) == prod(due) and len(got) > len(due) and 1 in got,
    "column-meets-row": lambda got, due: len(due) == 1 and got == due * 2,
}
SMALL = 1000
"""An edit is compared on the cases of up to this many numbers."""
ROWS = 100
"""No edit is sought for a fault that only a longer batch shows."""
SEVERAL = 3
"""A pattern counts only if it covers so many inputs."""
EDITS = 14_000
"""The most edits that are tried. Each counts as one more for `NUMBERS_PER_EDIT` in its input."""
NUMBERS_PER_EDIT = 200
TIES = re.compile("argm|index_below|nearest")
"""The functions that break ties, always for the first or always for the last."""
KINDS = {
    Editor.slips: 1,
    Editor.exchanged: 3,
    Editor.wrapped: 4,
    Editor.moved: 5,
    Editor.with_a_name: 6,
    Editor.with_a_constant: 7,
    Editor.with_a_piece: 20,
}
"""The kinds of edit. One of rank 4 comes after those of rank 1 in the four likeliest formulas."""


class Diagnosis(NamedTuple):
    convention: Convention
    fault: str | None = None
    """The name, if it is a known fault."""
    edit: str | None = None
    """A sentence on the edit that reproduces the function."""


def _conventions(samples: Sequence[Call], judge: Judge, taken: Sequence[str]) -> list[Convention]:
    """Those under which most rows are right come first, and those that fix what is not taken."""
    arrays = [call for call in samples if judge.flaw(call) is None]
    fixing = {option for option, name in judge.contract.fixes.items() if name not in taken}

    def merit(convention: Convention) -> tuple[int, int]:
        rows = (zip(c.rows, judge.answers(c.case, convention), strict=True) for c in arrays)
        right = sum(any(a.admits(row) for a in right) for pairs in rows for row, right in pairs)
        return len(fixing & convention), right

    unguarded = [c for c in judge.loosest if c.isdisjoint(GUARDS)] or judge.loosest
    return sorted(unguarded, key=merit, reverse=True)


class Start(NamedTuple):
    """A right formula, and a failed call that it does not reproduce, on which edits go first."""

    formula: str
    convention: Convention
    sieve: Comparison


def diagnosis(
    witness: Call,
    samples: Sequence[Call],
    calls: Callable[..., Iterable[Call]],
    judge: Judge,
    lenient: Judge,
    taken: Sequence[str],
) -> Diagnosis:
    """What reproduces the witness and all the `calls`, of which the `samples` are the first.

    `judge` finds the witness wrong. `lenient` has every convention that the function may mean.
    """
    conventions, contract = _conventions(samples, judge, taken), judge.contract
    if witness.problem in ("changed input", "hang", "crash", "not an array"):
        return Diagnosis(conventions[0])
    for fault, fits in SHAPES.items():
        shapes = ((c.array, judge.shape(c.case)) for c in chain([witness], calls()))
        if judge.flaw(witness) and all(x is not None and fits(x.shape, due) for x, due in shapes):
            return Diagnosis(conventions[0], fault)
    for convention in conventions:
        if all(judge.fits(call, convention | SINGLE) for call in chain([witness], calls())):
            return Diagnosis(convention, "single-precision")

    @cache
    def compared(call: Call, convention: Convention, last_tie: bool = False) -> Comparison:
        guards = [c for c in lenient.loosest if c - GUARDS.keys() == convention]
        return Comparison(
            call, judge, max(guards or [convention], key=lambda c: sorted(c)[::-1]), last_tie
        )

    def starts() -> Iterator[Start]:
        small = [c for c in (*samples, witness) if c.case.count <= SMALL]
        failed = [call for call in small if judge is not lenient or judge.problem(call)]
        failed = [call for call in failed if not contract.excused(call)] or failed
        ignoring = {option for option, name in contract.fixes.items() if name in taken}
        for convention in filter(ignoring.isdisjoint, _conventions(samples, lenient, taken)):
            ordered = sorted((compared(call, convention) for call in failed), key=_bluntness)
            for formula in contract.formulas_for({*taken, *convention}):
                if sieve := next((c for c in ordered if not c.agrees(formula)), None):
                    yield Start(formula, convention, sieve)

    # A call that refutes one edit is likely to refute the next.
    objectors: dict[bool, list[Call]] = {True: [], False: []}

    def reproduced(edited: str, convention: Convention, named: bool, last_tie: bool) -> int:
        """How many calls, if it is all of them and several return something."""
        first, agreeing = dict.fromkeys([witness, *objectors[named][::-1]]), []
        for call in chain(first, (c for c in calls(extreme=named) if c not in first)):
            if call is witness or not contract.excused(call):
                if not compared(call, convention, last_tie).agrees(edited):
                    objectors[named].append(call)
                    return 0
                agreeing.append(call)
        return len(agreeing) if sum(c.array is not None for c in agreeing) >= SEVERAL else 0

    with np.errstate(all="ignore"):
        # A fault that only a large input shows is one of size, and edits are slow to try on it.
        rare = not any(map(judge.problem, samples[1:]))
        of_size = rare and (_volume(witness) > SMALL or witness.case.sizes.get("B", 0) > ROWS)
        found = [] if of_size or witness.case.count > SMALL else list(starts())
        for name, start, edited in _candidates(found, witness, judge, taken, rare=rare):
            for last_tie in (False, True) if TIES.search(edited) else [False]:
                if count := reproduced(edited, start.convention, bool(name), last_tie):
                    edit = f"It acts as if it had {difference(start.formula, edited)}."
                    edit = re.sub(r"\b\d+\.0\b", lambda x: f"{float(x[0]):.8g}", edit)
                    edit += f" That reproduces it on all {count} inputs compared."
                    shown = start.convention if start.convention in conventions else conventions[0]
                    return Diagnosis(shown, name, edit)
    return Diagnosis(conventions[0])


def _volume(call: Call) -> int:
    return prod(call.case.sizes.values())


def _bluntness(comparison: Comparison) -> tuple[bool, ...]:
    """A sharp sieve has numbers to compare, no ties, every axis, and is quick."""
    case = comparison.call.case
    return (
        comparison.output is None or not comparison.finite,
        _volume(comparison.call) > NUMBERS_PER_EDIT,
        min(case.sizes.values()) == 1,
        comparison.is_exact,
    )


def _candidates(
    starts: Sequence[Start], witness: Call, judge: Judge, taken: Sequence[str], *, rare: bool
) -> Iterator[tuple[str | None, Start, str]]:
    """The known faults, and then the other edits that pass the sieve, the likeliest first."""
    for start, (name, rewrite) in product(starts, judge.contract.faults):
        if all(old in start.formula for old in rewrite):
            yield name, start, rewritten(start.formula, rewrite)
    # A fault that ordinary inputs miss is likely a threshold, and finding it has taken time.
    budget, ranks = (EDITS // 4, KINDS | {Editor.with_a_constant: 2}) if rare else (EDITS, KINDS)
    turns = sorted(product(KINDS, range(len(starts))), key=lambda x: ranks[x[0]] * (x[1] + 1))
    for kind, index in turns:
        start = starts[index]
        if kind is not Editor.slips and (start.sieve.output is None or not start.sieve.finite):
            continue  # Many a far-fetched edit raises or gives NaN in just the same places.
        try:
            scope = start.sieve.remember(start.formula)
        except (TypeError, AttributeError):  # An equation for the output, where there is none.
            continue
        cost = 1 + _volume(start.sieve.call) // NUMBERS_PER_EDIT
        for edited in kind(Editor(start.formula, scope, taken)):
            open_ended = kind is Editor.with_a_constant
            budget -= cost * (4 if open_ended else 1)
            for closed in start.sieve.solved(edited) if open_ended else [edited]:
                if start.sieve.agrees(closed, quickly=True):
                    budget -= 20 * (1 + _volume(witness) // NUMBERS_PER_EDIT)
                    yield None, start, closed
            if budget <= 0:
                return
