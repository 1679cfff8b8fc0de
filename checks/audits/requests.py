"""What is asked of an audit, checked against its contract: pins, a grid, or a saved witness."""

from collections.abc import Sequence
from fractions import Fraction

from tdcheck.checks.audits.arguments import DISCRETE, KINDS, AuditInput
from tdcheck.checks.audits.cases import Planner
from tdcheck.checks.audits.contract import Contract
from tdcheck.checks.audits.grids import FixedGrid, too_coarse
from tdcheck.checks.audits.records import AuditWitness, Dtype
from tdcheck.theory import options
from tdcheck.theory.errors import InputError, LimitError

MOST_ATOMS = 1024
MOST_PINNED = 16
"""The longest that a contract's own axis may be pinned, since every case then has that size."""

Stages = dict[str, list[AuditInput]]


def fixed_grid(
    contract: Contract, atoms: int | None = None, support: Sequence[Fraction] | None = None
) -> FixedGrid:
    if atoms is not None:
        if not contract.atom_axes:
            raise InputError(f"{contract.name} has no atoms or quantiles; leave out --atoms")
        if not (least := contract.least.get("K", 1)) <= atoms <= MOST_ATOMS:
            raise LimitError(f"--atoms must be from {least} to {MOST_ATOMS}, not {atoms}")
    if support is None:
        return FixedGrid(atoms)
    if "K" not in contract.axes:
        raise InputError(f"{contract.name} has no support; leave out --support")
    ends = options.ends_of(support)
    if max(map(abs, ends)) > 10**15 or ends[1] - ends[0] < Fraction(1, 10**15):
        raise LimitError("the support must lie within ±1e15 and span at least 1e-15; rescale it")
    return FixedGrid(atoms, ends)


def checked_pins(contract: Contract, pins: dict[str, Fraction]) -> dict[str, Fraction]:
    kinds = {a.name: a.kind for a in contract.arguments if not a.axes}
    axes = [axis for axis in contract.axes if axis in contract.axis_names]
    for name, value in pins.items():
        if name not in (*kinds, *axes):
            choice = ", ".join([*kinds, *axes]) or "nothing"
            raise InputError(f"--fix cannot pin {name!r}; in {contract.name} it can pin {choice}")
        low, high = (1, MOST_PINNED) if name in axes else KINDS[kinds[name]][:2]
        whole = name in axes or kinds[name] in DISCRETE
        high = min(high, MOST_ATOMS if whole else 10**9)
        if not low <= value <= high or (whole and value.denominator != 1):
            noun = "a whole number" if whole else "a number"
            raise InputError(f"--fix {name} takes {noun} from {low} to {high:,}, not {value}")
    return pins


def planned_stages(planner: Planner, dtypes: Sequence[Dtype]) -> Stages:
    stages = planner.stages(dtypes)
    if not stages["dyadic"] or not stages["dyadic"][0].is_valid():
        meanings = (
            f"{a.name} is {a.meaning}"
            for a in planner.contract.arguments
            if a.name in planner.contract.pins
        )
        raise InputError(f"no input has the values that are pinned: {'; '.join(meanings)}")
    for grid in (case.grid for cases in stages.values() for case in cases):
        if grid is not None and too_coarse(grid, dtypes[0]):
            advice = ", or pass --dtype float64" if dtypes[0] == "float32" else ""
            raise LimitError(
                f"{dtypes[0]} is too coarse to check {len(grid)} atoms from {grid[0]:.9g} to "
                f"{grid[-1]:.9g}; use fewer atoms or a support nearer 0{advice}"
            )
    return stages


def saved_case(contract: Contract, witness: AuditWitness) -> AuditInput:
    try:
        case = AuditInput.decoded(contract.arguments, witness.inputs, witness.dtype)
        mended = case.is_valid() and contract.mended(case)
        if not mended or mended.encoded() != case.encoded():
            raise ValueError("a value is out of range, or at odds with another")
        if any(case.sizes[a] < n for a, n in contract.least.items()):
            raise ValueError("a size is out of range")
    except (KeyError, ValueError, TypeError, ArithmeticError) as error:
        raise InputError(f"the witness is not an input of {contract.name}: {error}") from None
    return case.with_integers(witness.integers)
