"""What a contract consists of."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import reduce
from inspect import cleandoc
from itertools import product
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tdcheck.checks.audits.answers import (
    GUARD_WORDING,
    Answers,
    Call,
    Convention,
    Grading,
    Reference,
)
from tdcheck.checks.audits.arguments import Argument, AuditInput, Values
from tdcheck.checks.audits.formulas import Rewrite, rewritten
from tdcheck.checks.audits.styles import Dyadic, Sizes

if TYPE_CHECKING:
    from tdcheck.checks.audits.probing import Probe

AXES = {
    "B": "the batch",
    "A": "actions",
    "K": "atoms",
    "N": "quantiles",
    "M": "targets",
    "T": "time steps",
}
"""The standard axes. A contract may add others, or give a letter another meaning."""

DIALECT = {"-inf": "-1e9", "<= kappa": "< kappa"}
"""Other ways to write the same, which differ only once something else is wrong."""

Draw: TypeAlias = Callable[[type[Dyadic], Sizes], AuditInput]
"""A random case in a style, with these sizes where they are not built into the function."""
Fault: TypeAlias = tuple[str, Rewrite]
"""A key of the contract's hints, and the edit of a formula that makes that fault."""


@dataclass(frozen=True, eq=False)
class Contract:
    name: str
    arguments: tuple[Argument, ...]
    returns: str
    """The axes of the output."""
    meaning: str
    reference: Reference
    formulas: tuple[str, ...] = ()
    """The usual ways to write the reference, as `formulas.py` reads them. Hints edit these."""
    rewrites: Mapping[str, Rewrite] = field(default_factory=dict)
    """How an option, or an argument that the function takes, changes the formulas."""
    faults: tuple[Fault, ...] = ()
    hints: Mapping[str, str] = field(default_factory=dict)
    """What to tell someone whose code has a fault, by the fault's name."""
    excused: Callable[[Call], bool] = lambda call: False
    """The calls that an edit of a formula need not reproduce, unless one is the witness."""
    remarks: tuple[Callable[["Probe"], Iterator[str]], ...] = ()
    """Sentences for an explanation, on what can be observed only of this contract's outputs."""
    optional: tuple[Argument, ...] = ()
    """Arguments that exist only for a function that names them."""
    any_order: bool = False
    """Whether each row of the output is sorted before it is compared."""
    approximate: bool = False
    """Whether the function may state an accuracy."""
    options: tuple[tuple[str, ...], ...] = ()
    """Groups of legitimate options. A convention takes at most one from each."""
    wording: Mapping[str, str] = field(default_factory=dict)
    """How a result names each option."""
    closed_by: Mapping[str, str] = field(default_factory=dict)
    """The options that are closed to a function that takes a certain argument."""
    fixes: Mapping[str, str] = field(default_factory=dict)
    """The options that stand for a value of some scalar, and are closed once that is pinned."""
    implied: Callable[[Collection[str]], Values] = lambda taken: {}
    """The scalars that are pinned for a function that takes only these arguments."""
    pins: Mapping[str, Fraction] = field(default_factory=dict)
    """The scalars, and the contract's own axes, that are the same in every case."""
    axis_names: Mapping[str, str] = field(default_factory=dict)
    """The contract's own axes, and what they count."""
    resize: Callable[[Sizes, Values], Sizes] = lambda sizes, pins: {}
    """The sizes of its own axes, and any others that differ, given the standard ones."""
    derived: Callable[[AuditInput], Sizes] = lambda case: {}
    """The sizes of the axes that only the output has."""
    least: Mapping[str, int] = field(default_factory=dict)
    """The axes that cannot have size 1."""
    redraw: Callable[[Values, Dyadic], Values] = lambda x, style: {}
    """New values for the arguments that depend on others."""
    repair: Callable[[Values], Values] = lambda x: {}
    """Changes that restore what must hold between the arguments of any input, shrunk or probed."""
    stages: Mapping[str, Callable[[Draw], Iterable[AuditInput]]] = field(default_factory=dict)
    """Cases that random numbers would miss, by the name of their stage."""
    on_unit_grid: Callable[[Values, Any, Any], Values] = lambda x, low, stride: {}
    """The arguments that change if a grid with this start and stride becomes 0, 1, 2, …"""

    @property
    def names(self) -> list[str]:
        return [argument.name for argument in self.arguments]

    @property
    def axes(self) -> list[str]:
        return list(dict.fromkeys("".join(argument.axes for argument in self.arguments)))

    @property
    def atom_axes(self) -> list[str]:
        return [axis for axis in self.axes if axis in "KNM" and axis not in self.axis_names]

    def axis_name(self, axis: str) -> str:
        return {**AXES, **self.axis_names}[axis]

    def formulas_for(self, names: Collection[str]) -> list[str]:
        """For a function with these arguments and options."""
        rewrites = [rewrite for name, rewrite in self.rewrites.items() if name in names]
        found = [reduce(rewritten, rewrites, cleandoc(formula)) for formula in self.formulas]
        return list(dict.fromkeys(found + [rewritten(formula, DIALECT) for formula in found]))

    def taking(self, names: Collection[str]) -> "Contract":
        """With those of the optional arguments that are named."""
        added = tuple(argument for argument in self.optional if argument.name in names)
        return replace(self, arguments=self.arguments + added)

    def within(self, accuracy: Fraction | None) -> "Contract":
        def widened(x: Values, grading: Grading) -> Answers:
            return [[a.widened(accuracy) for a in right] for right in self.reference(x, grading)]

        return replace(self, reference=widened) if accuracy else self

    def mended(self, case: AuditInput) -> AuditInput | None:
        """The case with its pins and repairs, or None if the two conflict."""
        pins = {name: float(value) for name, value in self.pins.items() if name in case.arrays}
        case = case.replaced(**pins) if pins else case
        if not (changes := self.repair(case.arrays)):
            return case
        case = case.replaced(**changes | pins)
        left = self.repair(case.arrays) if pins else {}
        return case if all(np.array_equal(case.arrays[n], left[n]) for n in left) else None

    def admitted(self, case: AuditInput) -> AuditInput | None:
        """The mended case, if it is valid."""
        mended = self.mended(case)
        return mended if mended and mended.is_valid() else None

    def named(self, convention: Convention) -> list[str]:
        wording = {"float32": "float64 inputs get answers of float32 accuracy", **self.wording}
        return [text for option, text in (wording | GUARD_WORDING).items() if option in convention]

    def conventions(self, taken: Collection[str]) -> list[Convention]:
        """Those open to a function that takes these arguments, plainest first."""
        choices = product(*(("", *group) for group in self.options))
        found = [frozenset(filter(None, choice)) for choice in choices]
        closed = {option for option, name in self.closed_by.items() if name in taken}
        closed |= {option for option, name in self.fixes.items() if name in self.pins}
        return sorted((c for c in found if c.isdisjoint(closed)), key=len)
