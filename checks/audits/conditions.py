"""Sentences on when a function fails: at which sizes, settings and thresholds."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, islice
from typing import Any, TypeAlias

import numpy as np

from tdcheck.checks.audits.answers import GUARDS, Call
from tdcheck.checks.audits.arguments import DISCRETE, KINDS, AuditInput
from tdcheck.checks.audits.diagnosis import SEVERAL, SMALL
from tdcheck.checks.audits.probing import Entry, Probe, number
from tdcheck.checks.audits.shrinking import without
from tdcheck.checks.audits.styles import Dyadic

SETTINGS = ("flag", "mask", "action", "unit", "chance", "ratio", "width", "count", "natural")
FEW = 4
"""An axis this short is only room for the fault to show, and no threshold."""
MOST_CURED = 12
UNRELATED = "^It raised (Attribute|Name|Import|ModuleNotFound|Key)Error"
"""Exceptions that no size can cause."""

Simplify: TypeAlias = Callable[[AuditInput], AuditInput]


def _same(first: Any, second: Any) -> bool:
    """Up to the order of a threaded sum."""
    if first is None or second is None or first.shape != second.shape:
        return first is second
    return np.allclose(first, second, rtol=1e-5, atol=0, equal_nan=True)


def other_value(probe: Probe, entry: Entry) -> float:
    """Another value for an entry, one that does not hide the rest as a 0 would."""
    value, kind = float(entry.of(probe.case)), entry.argument.kind
    if kind in DISCRETE:
        return value - 1 if value > (kind == "count") else value + 1
    return value / 2 if value else 1 / 2


def unsteady(probe: Probe) -> Iterator[str]:
    first = probe.witness
    for again in filter(None, (probe.ask(probe.case) for _ in range(3))):
        if again.problem != first.problem or not _same(again.array, first.array):
            yield "It answers differently on the same input: it is random, or keeps state."


def remedies(probe: Probe) -> Iterator[str]:
    """The single changes that make it right: a nudge to a number, another setting, or the dtype."""
    trials = [
        (entry, entry.of(probe.case) + sign * (abs(entry.of(probe.case)) or 1) / 64)
        for entry in probe.entries("real", "logit")
        for sign in (1, -1)
        if not entry.argument.integer
    ]
    trials += [(entry, other_value(probe, entry)) for entry in probe.entries(*SETTINGS)]
    laws = [(entry, entry.of(probe.case)) for entry in probe.entries("law")]
    trials += [(entry, law[::-1]) for entry, law in laws if len(law) <= FEW]
    trials += [(entry, 0) for entry in probe.entries("real", "logit") if entry.of(probe.case)]
    case, found = probe.case, []
    if case.dtype == "float32" and probe.is_right(
        case.rounded(case.arguments, case.arrays, "float64")
    ):
        found.append("the same numbers in float64")
    found += islice((e.set_to(x, case) for e, x in trials if probe.right_with(e, x)), 3)
    if found:
        yield f"It is right with {', or with '.join(found)}."


def flaw(probe: Probe) -> Iterator[str]:
    """Whether an exception, a NaN or a wrong shape comes always, or with certain sizes."""
    samples, planner, sizes = probe.samples, probe.planner, probe.case.sizes

    def kind(call: Call | None) -> str | None:
        flaw = call and probe.judge.flaw(call)
        return flaw[0] if flaw else None

    def drawn(**changes: int) -> list[Call | None]:
        cases = (planner.draw(Dyadic, sizes | changes, probe.case.dtype) for _ in range(8))
        return [probe.ask(probe.contract.mended(case)) for case in cases]

    problem = kind(probe.witness)
    if len(samples) > 1 and all(kind(call) == problem for call in samples):
        yield f"It fails in this way on all {len(samples)} inputs of a sample."
        of_a_size = problem == "exception" and not re.search(UNRELATED, probe.witness.detail)
        if of_a_size and probe.contract.atom_axes and not planner.fixed.atoms:
            yield "If a number of atoms or quantiles is built in, pass it as --atoms."
    for first, second in combinations(sizes, 2):
        unequal = [call.case.sizes[first] != call.case.sizes[second] for call in samples]
        if len(set(unequal)) == 2 and unequal == [kind(call) == problem for call in samples]:
            yield f"In a sample, it fails in this way just where {first} differs from {second}."
    if all(kind(call) == problem for call in drawn()):
        spared = [
            f"{axis} = {n}"
            for axis in sorted(sizes.keys() - planner.pinned.keys())
            for n in (sizes[axis] - 1, sizes[axis] + 1)
            if n >= probe.contract.least.get(axis, 1)
            if all(call and not kind(call) for call in drawn(**{axis: n}))
        ]
        if spared:
            others = " or ".join(spared)
            these = ", ".join(f"{axis} = {n}" for axis, n in sizes.items())
            yield f"With {these} it fails on other numbers too, but not with {others}."


def sizes(probe: Probe) -> Iterator[str]:
    for axis, size in probe.case.sizes.items():
        if size > FEW and axis not in probe.planner.pinned:
            shorter = probe.contract.mended(without(probe.case, axis, range(size - 1, size)))
            if probe.is_right(shorter):
                name = probe.contract.axis_name(axis)
                yield f"It is right once {axis} ({name}) is cut from {size} to {size - 1}."


def cures(probe: Probe) -> Iterator[str]:
    """The simplifications, each of which makes it right on every sample that it fails."""
    small = (call for call in probe.samples if call.case.count <= SMALL)
    failed = [call.case for call in small if probe.judge.problem(call)][:MOST_CURED]

    def cured(simplify: Simplify) -> bool:
        return all(probe.is_right(probe.contract.admitted(simplify(case))) for case in failed)

    found = (words for words, simplify in _simplifications(probe) if cured(simplify))
    if len(failed) >= SEVERAL and (words := ", or ".join(islice(found, 4))):
        yield f"Each of {len(failed)} failing inputs comes right {words}."


def _simplifications(probe: Probe) -> Iterator[tuple[str, Simplify]]:
    def changed(name: str, change: Callable[[Any], Any]) -> Simplify:
        return lambda case: case.replaced(**{name: change(case.arrays[name])})

    def cut(axis: str, size: int) -> Simplify:
        return lambda case: without(case, axis, range(size, case.sizes[axis]))

    def placed(move: Callable[[Any, Any], Any]) -> Simplify:
        return lambda case: case.replaced(values=move(case.arrays["values"], case.grid))

    def moved(origin: Callable[[Any], Any], unit: Callable[[Any], Any]) -> Simplify:
        def simplify(case: AuditInput) -> AuditInput:
            z = case.exact["atoms"]
            others = probe.contract.on_unit_grid(case.exact, origin(z), unit(z))
            return case.replaced(**others, atoms=(z - origin(z)) / unit(z))

        return simplify

    pins = probe.contract.pins
    for a in (a for a in probe.case.arguments if a.name not in pins):
        for value in KINDS[a.kind].plain:
            words = f"with {a.name} {'all' if a.axes else '='} {value}"
            yield words, changed(a.name, partial(np.full_like, fill_value=value))
        if a.kind == "real":
            yield f"with {a.name} never negative", changed(a.name, np.abs)
        if a.axes[-1:] in probe.contract.atom_axes and a.kind in ("real", "unit"):
            yield f"with {a.name} sorted", changed(a.name, np.sort)
    if "atoms" in probe.case.arrays and "values" in probe.case.arrays:
        yield "with values inside the support", placed(lambda v, z: v.clip(z[0], z[-1]))
        yield "with values on atoms", placed(lambda v, z: z[abs(v[..., None] - z).argmin(axis=-1)])
        yield "with no value above the last atom but one", placed(lambda v, z: v.clip(max=z[-2]))
    if "atoms" in probe.subject.taken:
        yield "when moved so that the atoms start at 0", moved(min, lambda z: 1)
        yield "when moved so that the atoms are centred on 0", moved(np.mean, lambda z: 1)
        yield "when scaled so that the atoms are 1 apart", moved(lambda z: 0, lambda z: z[1] - z[0])
    for axis in (axis for axis in probe.case.sizes if axis not in (*pins, "K")):
        size = probe.contract.least.get(axis, 1)
        yield f"with {axis} ({probe.contract.axis_name(axis)}) cut to {size}", cut(axis, size)


def thresholds(probe: Probe) -> Iterator[str]:
    """Where a clip, a clamp or a special case begins to act."""
    for entry in probe.entries(*(name for name, kind in KINDS.items() if kind.calm is not None)):
        calm, end = KINDS[entry.argument.kind].calm, entry.of(probe.case)
        if (point := probe.turning_point(entry, calm)) is not None:
            where = "only at the very end" if point == end else f"at about {point:.5g}"
            yield f"As {entry} goes from {number(calm)} to {number(end)}, it turns wrong {where}."
    for entry in probe.entries("law"):
        size = len(entry.of(probe.case))
        point = probe.turning_point(entry, np.full(size, 1 / size))
        if point is not None and point.min() > max(GUARDS.values()):
            yield (
                f"As {entry} moves away from uniform, it turns wrong when the least probability "
                f"is about {point.min():.2g}."
            )


def unused(probe: Probe) -> Iterator[str]:
    """The arguments that the function does not take, if they matter here."""

    def due(case: AuditInput) -> Any:
        return [right[0].values for right in probe.judge.answers(case, probe.loosest)]

    known = (*probe.subject.taken, *probe.contract.pins)
    for a in probe.case.arguments:
        if probe.place is None or a.kind in ("grid", "law") or a.name in known:
            continue
        other = other_value(probe, Entry(a, (0,) * len(a.axes)))
        case = probe.contract.admitted(probe.case.with_entry(a.name, ..., other))
        if case and due(case) != due(probe.case):
            advice = "" if a.axes else f" If a value is built in, pass --fix {a.name}=VALUE."
            yield f"It does not take {a.name}, on which this answer depends.{advice}"
