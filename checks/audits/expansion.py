"""The wrong output as a sum of products of the inputs, recovered by calls around the witness.

This is Zippel's sparse interpolation: the inputs are set free one at a time, each multiplies the
terms so far by the few powers that it needs, and terms that the calls do not need are dropped.
"""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from tdcheck.checks.audits.arguments import DISCRETE, KINDS, Array, AuditInput
from tdcheck.checks.audits.fitting import ROUNDING
from tdcheck.checks.audits.probing import Entry, Probe, number

Term: TypeAlias = tuple[tuple[Entry, str], ...]
"""The factors of a product: each an entry, and a key of `FACTORS`."""
Sample: TypeAlias = tuple[list[AuditInput], Array]

FACTORS: dict[str, Callable[[Array], Any]] = {
    "": np.ones_like,
    " * {}": np.positive,
    " * {}**2": np.square,
    " / {}": np.reciprocal,
    " * {}**3": lambda x: x**3,
    " * exp({})": np.exp,
    " * log({})": np.log,
}
LINEAR = [("",), (" * {}",), ("", " * {}")]
CURVED = [
    *(choice for n in (1, 2) for choice in combinations(FACTORS, n)),
    ("", " * {}", " * {}**2"),
]
"""The factors in which one input may occur, simplest first."""
REACH = 1 / 16
"""The share by which the calls vary each input."""
SPARE = 4
"""How many more calls than unknowns a fit has."""
MOST_NUMBERS, MOST_TERMS, SHORT = 60, 24, 6


class _NoFit(Exception):
    """A kink is in reach, the terms are too many, or the calls are spent."""


def _columns(terms: Sequence[Term], cases: Sequence[AuditInput]) -> Array:
    entries = {entry for term in terms for entry, _ in term}
    x = {entry: np.array([entry.of(case) for case in cases]) for entry in entries}
    ones = np.ones(len(cases))
    return np.transpose([np.prod([ones, *(FACTORS[f](x[e]) for e, f in t)], 0) for t in terms])


def _close(found: Array, outputs: Array) -> bool:
    return bool(abs(found - outputs).max() <= ROUNDING / 2 * abs(outputs).max())


def _weights(columns: Array, outputs: Array) -> Array | None:
    if not np.isfinite(columns).all():
        return None
    sizes = abs(columns).max(axis=0)
    weights = np.linalg.lstsq(columns / sizes, outputs)[0] / sizes
    return weights if _close(columns @ weights, outputs) else None


class Expansion:
    def __init__(self, probe: Probe, seed: int, choices: Sequence[tuple[str, ...]]) -> None:
        """Move each number off its simple value, unless the output is then right."""
        self.probe, self.choices, self.random = probe, choices, np.random.default_rng(seed)
        self.centre = probe.case.rounded(probe.case.arguments, probe.case.arrays, "float64")
        if not probe.is_off(self.centre):
            self.centre = probe.case
        self.free: list[Entry] = []
        self.held: list[Entry] = []
        for entry in probe.entries("real", "logit", "unit", "chance", "ratio", "width", "law"):
            moved = [probe.changed(self.centre, entry, x) for x in self._nearby(entry)]
            if case := next(filter(probe.is_off, moved), None):
                self.centre = case
                parts = range(np.size(entry.of(case))) if entry.argument.kind == "law" else ()
                self.free += [Entry(entry.argument, (*entry.position, k)) for k in parts] or [entry]
            elif any(moved):
                self.held.append(entry)

    def _nearby(self, entry: Entry) -> Iterator[Any]:
        value, share = entry.of(self.centre), self.random.uniform(0.15, 0.4)
        low, high = KINDS[entry.argument.kind][:2]
        if entry.argument.kind == "law":
            yield (1 - share) * value + share * self.random.dirichlet(np.full(len(value), 4))
            return
        for sign in self.random.permutation([1, -1]):
            if low < (moved := value + sign * share * (abs(value) or 1)) < high / (1 + REACH):
                yield moved

    def _sample(self, output: Callable[..., Any], varied: Sequence[Entry], count: int) -> Sample:
        cases: list[Any] = []
        for _ in range(count + SPARE):
            arrays = {name: array.copy() for name, array in self.centre.arrays.items()}
            for entry in varied:
                factor = 1 + self.random.uniform(-REACH, REACH)
                arrays[entry.argument.name][entry.position] *= factor
            cases.append(self.probe.contract.admitted(self.centre.replaced(**arrays)))
        outputs = [case and output(case) for case in cases]
        if None in outputs:
            raise _NoFit
        return cases, np.array(outputs)

    def _factors(self, output: Callable[..., Any], entry: Entry) -> tuple[str, ...]:
        """Those in which the entry occurs. If none fit, it is held where it is."""
        cases, outputs = self._sample(output, [entry], 4)
        for choice in self.choices:
            if _weights(_columns([((entry, f),) for f in choice], cases), outputs) is not None:
                return choice
        return ()

    def _terms(self, output: Callable[..., Any], factors: dict[Entry, Any]) -> dict[Term, str]:
        terms: list[Term] = [()]
        varied: list[Entry] = []
        for entry in (entry for entry in self.free if factors[entry] != ("",)):
            varied.append(entry)
            terms = [(*t, (entry, f)) if f else t for t in terms for f in factors[entry]]
            cases, outputs = self._sample(output, varied, 2 * len(terms))
            columns, kept = _columns(terms, cases), np.ones(len(terms), bool)
            if (weights := _weights(columns, outputs)) is None:
                raise _NoFit
            for index in np.argsort(abs(weights * columns[0]))[:-1]:
                kept[index] = False
                kept[index] = _weights(columns[:, kept], outputs) is None
            terms = [term for term, needed in zip(terms, kept, strict=True) if needed]
            if len(terms) > MOST_TERMS:
                raise _NoFit
        # What is printed must fit new calls, in which every free input varies.
        cases, outputs = self._sample(output, self.free, 2 * len(terms) + SPARE)
        weights = _weights(columns := _columns(terms, cases), outputs)
        # Curves fit any smooth function over so short a reach, but not with short weights.
        for digits in range(2, 8 if self.choices is LINEAR else 4) if weights is not None else ():
            texts = [number(weight, digits) for weight in np.array(weights)]
            if _close(columns @ [float(Fraction(text)) for text in texts], outputs):
                return {term: text for term, text in zip(terms, texts, strict=True) if text != "0"}
        raise _NoFit

    def both(self) -> list[dict[Term, str]]:
        """The terms of the function's output and of the right one, with their weights."""
        outputs = self.probe.actual, self.probe.due
        factors = [
            {entry: self._factors(output, entry) for entry in self.free} for output in outputs
        ]
        self.held += [entry for entry in self.free if not all(f[entry] for f in factors)]
        self.free = [entry for entry in self.free if entry not in self.held]
        return list(map(self._terms, outputs, factors))


def _written(terms: dict[Term, str], case: AuditInput) -> str:
    def product(term: Term) -> str:
        ordered = sorted(term, key=lambda x: str(x[0]))
        ordered.sort(key=lambda x: ("/" in x[1], x[0].argument.kind in ("real", "logit")))
        text = terms[term] + "".join(f.format(entry.short(case)) for entry, f in ordered)
        return text.replace("1 * ", "", 1) if text.startswith(("1 * ", "-1 * ")) else text

    ordered = sorted(terms, key=lambda term: (len(term), terms[term].startswith("-")))
    return f"`{' + '.join(map(product, ordered)).replace('+ -', '- ') or 0}`"


def expanded(probe: Probe, longest: int) -> Iterator[str]:
    """Both formulas, from the attempt that holds the fewest inputs still, if they are short."""
    if probe.place is None or probe.case.count > MOST_NUMBERS or probe.case.integers:
        return
    found: list[tuple[Expansion, dict[Term, str], dict[Term, str]]] = []
    for seed, choices in enumerate([CURVED, CURVED, CURVED, LINEAR, LINEAR]):
        try:
            with np.errstate(all="ignore"):
                actual, due = (expansion := Expansion(probe, seed, choices)).both()
        except _NoFit:
            continue
        found += [(expansion, actual, due)] if actual != due and any([*actual, *due]) else []
        if found and not expansion.held:
            break
    if not found:
        return
    expansion, actual, due = min(found, key=lambda attempt: len(attempt[0].held))
    case = expansion.centre
    notable = [e for e in probe.entries(*DISCRETE) if e.of(case) != (e.argument.kind == "mask")]
    given = ", ".join(e.set_to(e.of(case), case) for e in [*notable, *expansion.held])
    opening = f"Around a nearby input{f' with {given}' if given else ''}, {probe.output_name}"
    extra, lacking = (
        {term: weight for term, weight in one.items() if other.get(term) != weight}
        for one, other in ((actual, due), (due, actual))
    )
    if len(actual) + len(due) <= SHORT or extra == actual:
        text = f"is {_written(actual, case)}, and should be {_written(due, case)}"
    elif extra and lacking:
        text = f"has {_written(extra, case)} in place of {_written(lacking, case)}"
    else:
        text = f"{'has the extra' if extra else 'lacks'} {_written(extra | lacking, case)}"
    readable = sum(len(weight) > 5 for weight in (*extra.values(), *lacking.values())) <= 3
    if readable and len(opening + text) <= longest:
        yield f"{opening} {text}."
