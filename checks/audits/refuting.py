"""From a failed call to what the user sees: the smallest witness, and why it fails."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any

from tdcheck.checks.audits import conditions
from tdcheck.checks.audits.answers import GUARDS, SINGLE, Call, Convention
from tdcheck.checks.audits.arguments import AuditInput
from tdcheck.checks.audits.cases import Planner
from tdcheck.checks.audits.diagnosis import HINTS, SMALL, diagnosis
from tdcheck.checks.audits.expansion import expanded
from tdcheck.checks.audits.judging import Judge
from tdcheck.checks.audits.probing import Probe
from tdcheck.checks.audits.shrinking import Shrinker
from tdcheck.checks.audits.styles import Dyadic, General
from tdcheck.checks.audits.subjects import Subject

ADVICE = {
    "hang": "Look for a loop that cannot end on this input. If it is only slow, raise --timeout.",
    "changed input": "Copy the argument before changing it: the caller may still need it.",
}
INTEGERS = (
    "It is right when the same rewards are floats. Look for an array that takes their dtype, as "
    "from zeros_like(rewards). If the code never gets integers, pass --dtype to skip these cases."
)
INCONSISTENT = (
    "This output fits a convention, but not the one that earlier outputs kept. Look for a sum or "
    "mean along the wrong axis, or a special case."
)
CALLS = 400
"""The budget of each part of an explanation."""
BRIEF = 180
"""The longest sentence that may follow an edit. One that stands alone may be twice that."""


def _said(
    probe: Probe, observe: Callable[[Probe], Iterator[str]], budget: int = CALLS
) -> list[str]:
    probe.budget = budget
    return list(islice(observe(probe), 2))


def _observations(probe: Probe) -> list[str]:
    """What calls show of a function that no edit of the formula reproduces."""
    if unsteady := _said(probe, conditions.unsteady):
        return unsteady[:1]
    found = [text for remark in probe.contract.remarks for text in _said(probe, remark)[:1]]
    found += (sizes := _said(probe, conditions.sizes))
    if sizes and probe.case.count > SMALL:  # The fault is one of size, and more calls are slow.
        return found
    if probe.place is None:
        found += _said(probe, conditions.flaw)
    found += _said(probe, partial(expanded, longest=2 * BRIEF), 4 * CALLS) or _said(
        probe, conditions.remedies
    )
    found += _said(probe, conditions.thresholds)
    return found + _said(probe, conditions.cures)


def refutation(
    call: Call,
    kept: Convention,
    stages: Mapping[str, Sequence[AuditInput]],
    subject: Subject,
    judge: Judge,
    planner: Planner,
) -> dict[str, Any]:
    """The fields of a result, for a call that fails under `kept` and every later convention."""
    samples = [call]
    for case in planner.sweep(Dyadic, [call.case.dtype], shapes=3):
        if samples[-1].problem not in ("hang", "crash"):
            samples.append(subject(case))
    # A witness that is wrong under every convention needs no other case to convict it.
    plain = next((sample for sample in samples if judge.problem(sample)), None)
    lenient = judge
    if plain is None:
        judge = judge.keeping(kept)
    smallest = Shrinker(plain or call, subject, judge, planner).run()
    called = cache(subject)
    if smallest.problem not in ("hang", "crash"):  # Without ties, these tell edits apart best.
        samples += map(subject, planner.sweep(General, [call.case.dtype], shapes=2)[::2])

    def calls(extreme: bool = True) -> Iterator[Call]:
        yield from samples
        for stage, cases in stages.items():
            if extreme or stage != "extreme" or call.case in cases:
                yield from (called(c) for c in cases if c.count <= SMALL and not c.integers)

    convention, fault, edit = diagnosis(smallest, samples, calls, judge, lenient, subject.taken)
    witness = judge.witness(smallest, convention)
    sentences = [ADVICE[witness.problem]] if witness.problem in ADVICE else []
    if fault:
        sentences.append(f"Known fault, {fault}: { {**HINTS, **judge.contract.hints}[fault] }")
    sentences += [edit] if edit else []
    if smallest.case.integers and not judge.problem(subject(smallest.case.with_integers([]))):
        sentences.append(INTEGERS)
    if plain is None:
        witness = witness.model_copy(update={"convention": sorted(kept - SINGLE)})
        unguarded = (c for c in lenient.loosest if c.isdisjoint(GUARDS))
        if not (fault or edit) and any(lenient.fits(smallest, c) for c in unguarded):
            sentences.append(INCONSISTENT)
    if witness.problem != "hang":
        probe = Probe(smallest, samples, calls, subject, judge.keeping(convention), planner)
        if not (fault or edit):
            sentences += _observations(probe)
        elif not fault and probe.place is None:  # The edit alone does not say when it fails so.
            sentences += _said(probe, conditions.cures)
        elif not fault:
            sentences += _said(probe, partial(expanded, longest=BRIEF), 4 * CALLS)
        sentences += _said(probe, conditions.unused)
    return {
        "witness": witness,
        "fault": fault,
        "hint": " ".join(sentences)
        or "Of the changes to one input that were tried, none makes it right.",
        "conventions": judge.contract.named(convention - SINGLE),
    }
