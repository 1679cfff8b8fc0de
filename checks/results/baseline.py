"""What changed since an earlier result. Nothing that is compared depends on the seed."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import TypeVar

from tdcheck.checks.results.records import (
    Change,
    CheckResult,
    ClaimResult,
    ConvergeResult,
    Evidence,
    Limit,
    Run,
    selects,
)
from tdcheck.checks.results.saved import read_result
from tdcheck.theory.errors import InputError

T = TypeVar("T")
R = TypeVar("R", CheckResult, ConvergeResult)
Differences = Iterator[tuple[str, bool]]
"""What changed, and whether it is a regression."""


def read_baseline(baseline: R | str | Path, kind: type[R]) -> R:
    found = read_result(baseline) if isinstance(baseline, str | Path) else baseline
    if not isinstance(found, kind):
        wanted = kind.model_fields["command"].default
        raise InputError(f"the baseline is a result of tdcheck {found.command}, not of {wanted}")
    return found


def claim_changes(
    old: Sequence[ClaimResult], new: Sequence[ClaimResult], wanted: Sequence[str] = ()
) -> Iterator[Change]:
    """Claims that were not asked for this time are left out."""
    after = {c.id: c for c in new}
    asked = (c for c in old if c.id in after or not wanted or any(selects(w, c.id) for w in wanted))
    return _changes("claim", {c.id: c for c in asked}, after, _claim)


def _changes(
    noun: str, before: dict[str, T], after: dict[str, T], compare: Callable[[T, T], Differences]
) -> Iterator[Change]:
    for name, old in before.items():
        found = compare(old, after[name]) if name in after else [(f"The {noun} is gone.", True)]
        yield from (Change(subject=name, what=what, regression=bad) for what, bad in found)
    for name in after:
        if name not in before:
            yield Change(subject=name, what=f"The {noun} is new.", regression=False)


def _claim(old: ClaimResult, new: ClaimResult) -> Differences:
    if old.outcome != new.outcome:
        yield f"The outcome was {old.outcome}, and is {new.outcome}.", old.outcome == old.expected
    if old.expected != new.expected:
        yield f"It was expected to be {old.expected}, and now {new.expected}.", True
    if old.outcome != new.outcome or old.outcome != old.expected:
        return
    before, after = _keyed(old.evidence), _keyed(new.evidence)
    for key, evidence in before.items():
        if key in after:
            yield from _evidence(evidence, after[key])
        else:
            yield (
                f"Weaker evidence: it has lost the {evidence.kind} check {evidence.scope!r}.",
                True,
            )
    for key, evidence in after.items():
        if key not in before:
            yield f"New {evidence.kind} evidence: {evidence.scope}.", False
    proved = [sum(step.status == "proved" for step in claim.steps) for claim in (old, new)]
    if proved[1] < proved[0]:
        yield f"Weaker evidence: {proved[0]} steps were proved, and {proved[1]} are.", True


def _keyed(evidence: Sequence[Evidence]) -> dict[tuple[str, str, int], Evidence]:
    seen: Counter[tuple[str, str]] = Counter()
    keyed: dict[tuple[str, str, int], Evidence] = {}
    for item in evidence:
        seen[item.kind, item.check] += 1
        keyed[item.kind, item.check, seen[item.kind, item.check]] = item
    return keyed


def _evidence(old: Evidence, new: Evidence) -> Differences:
    if old.size is not None and new.size is not None and new.size < old.size:
        yield f"A smaller scope: {old.scope!r} has become {new.scope!r}.", True
    for name, value in old.values.items():
        if name in new.values and new.values[name] != value:
            yield f"A different exact value: {name} was {value}, and is {new.values[name]}.", True
    if old.run and new.run:
        yield from _tests(old.run, new.run)


def run_changes(old: ConvergeResult, model: str, runs: Sequence[Run]) -> Iterator[Change]:
    if old.model != model:
        yield Change(subject=model, what=f"The model was {old.model}.", regression=False)
    yield from _changes("run", {r.name: r for r in old.runs}, {r.name: r for r in runs}, _run)


def _run(old: Run, new: Run) -> Differences:
    for name in {**old.settings, **new.settings}:
        was, now = old.settings.get(name, "unset"), new.settings.get(name, "unset")
        if name in ("steps", "replicas") and int(now) < int(was):
            yield f"A smaller scope: --{name} was {was}, and is {now}.", True
        elif was != now:
            yield f"--{name} was {was}, and is {now}.", False
    if old.meets_requirement and new.meets_requirement is False:
        yield "It no longer ends within the required error.", True
    if old.limit.certainty == "exact" and new.limit.certainty != "exact":
        yield f"Weaker evidence: the limit was exact, and is now {new.limit.certainty}.", True
    if new.inconclusive and not old.inconclusive:
        yield "Weaker evidence: the limit is no longer known well enough to measure the run.", True
    if not old.limit.values and not old.limit.sketch:
        yield (
            "The baseline does not hold its limit, so nothing shows it unchanged; save it again.",
            True,
        )
    elif difference := next(_limits(old.limit, new.limit), None):
        yield f"A different limit: {difference}.", True
    yield from _tests(old, new)


def _tests(old: Run, new: Run) -> Differences:
    if old.guaranteed != new.guaranteed:
        yield (
            f"Convergence is {'now' if new.guaranteed else 'no longer'} guaranteed.",
            old.guaranteed,
        )
    for name, part in old.tests.items():
        now = new.tests[name].status if name in new.tests else "gone"
        if now != part.status:
            worse = part.status == "passed" or now == "failed"
            yield f"The {name} test was {part.status}, and is {now}.", worse


def _limits(old: Limit, new: Limit) -> Iterator[str]:
    """Where two limits differ by more than their enclosures allow."""
    if old.support != new.support:
        yield "the atoms are not the same"
    radius = Fraction(old.radius) + Fraction(new.radius)
    if len(old.sketch) != len(new.sketch):
        yield "the states are not the same"
    for (mean, size), (other, _) in zip(old.sketch, new.sketch, strict=False):
        if not abs(mean - other) <= float(radius) + size / 2**40:
            yield f"the mean of a group of its numbers was {mean:.12g}, and is {other:.12g}"
    for before, after in (old.values, new.values), (old.upper or {}, new.upper or {}):
        if before.keys() != after.keys():
            yield "the states are not the same"
        for entry, row in before.items():
            if len(row) != len(after[entry]):
                yield "the rows have another length"
            for was, now in zip(row, after[entry], strict=False):
                # A number written as a decimal is a float, and is within its rounding.
                floats = sum(abs(Fraction(x)) for x in (was, now) if "." in x or "e" in x) / 2**44
                if abs(Fraction(was) - Fraction(now)) > radius + floats:
                    yield f"{entry} was {_brief(was)}, and is {_brief(now)}"


def _brief(number: str) -> str:
    return number if len(number) < 24 else f"{float(Fraction(number)):.12g}"
