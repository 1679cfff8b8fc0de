"""Audit a function against a contract, or rerun the witness of an earlier audit."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, get_args

import numpy as np

from tdcheck.checks.audits.answers import GUARDS, SINGLE, Call
from tdcheck.checks.audits.arguments import AuditInput
from tdcheck.checks.audits.cases import Planner
from tdcheck.checks.audits.contracts import contract_named
from tdcheck.checks.audits.judging import Judge
from tdcheck.checks.audits.records import AuditResult, AuditWitness, Dtype, Span
from tdcheck.checks.audits.refuting import refutation
from tdcheck.checks.audits.requests import (
    Stages,
    checked_pins,
    fixed_grid,
    planned_stages,
    saved_case,
)
from tdcheck.checks.audits.subjects import Function, Subject, name_of, opened
from tdcheck.checks.results.records import Evidence
from tdcheck.theory import options
from tdcheck.theory.errors import InputError

Fields = dict[str, Any]
"""Fields of an `AuditResult`."""


def audit(
    function: Function,
    contract: str,
    *,
    python: str | os.PathLike[str] | None = None,
    dtype: str | None = None,
    atoms: int | None = None,
    support: Sequence[str | float | Fraction] | None = None,
    fix: Mapping[str, options.Given] | Sequence[str] | None = None,
    within: options.Given | None = None,
    seed: int = 0,
    timeout: float = 10.0,
) -> AuditResult:
    """Compare a function with the exact answers to a contract, on cases built from the seed.

    A callable runs in this process. "FILE.py:FUNCTION" or "package.module:function" runs in a
    child, under `python` if that is given. `dtype` keeps to one precision, and demands its
    accuracy; it also leaves out integer rewards. `atoms` and `support` pin a grid that the
    function has built in, and `fix` its scalars, as in {"lam": 1}. `within` is a solver's accuracy.

    >>> def target(rewards, terminated, truncated, gamma, q_next):
    ...     return rewards + gamma * ~(terminated | truncated) * q_next.max(axis=1)
    >>> result = audit(target, "q-learning-target")
    >>> result.outcome, result.fault, result.witness.inputs["truncated"]
    ('refuted', 'time-limit', [True])
    """
    started = time.perf_counter()
    chosen = contract_named(contract)
    fixed = fixed_grid(chosen, **options.chosen(atoms=atoms, support=support))
    dtype, seed = options.read("dtype", dtype), options.read("seed", seed)
    timeout = float(options.read("timeout", timeout))
    dtypes = [d for d in get_args(Dtype) if dtype in (None, d)]
    accuracy, pins = (
        options.read("within", within),
        checked_pins(chosen, options.read("fix", fix) or {}),
    )
    if accuracy is not None and not chosen.approximate:
        raise InputError(f"{contract} allows for rounding only; leave out --within")
    python = None if python is None else os.fspath(python)
    with opened(function, chosen, python, timeout) as subject:
        chosen = chosen.taking(subject.taken).within(accuracy)
        chosen = replace(chosen, pins=chosen.implied(subject.taken) | pins)
        unused = [a for a in chosen.arguments if a.name not in subject.taken]
        if support is None and any(a.kind == "grid" for a in unused):
            raise InputError(
                f"{name_of(function)} does not take atoms; "
                "pass its own grid as --atoms M --support LO HI"
            )
        planner = Planner(chosen, fixed, seed)
        stages = planned_stages(planner, dtypes)
        if any(a.may_be_integer for a in unused):
            stages.pop("integer-reward", None)
        judge = Judge.of(chosen, subject.taken, dtype)
        calls, fields = _search(stages, subject, judge, planner)
        refusals: list[str] = []
        if fields["witness"] and fields["witness"].problem == "exception":
            stages, refusals = _without_refused_dtype(stages, subject)
        if refusals:
            calls, fields = _search(stages, subject, judge, planner)
    fields |= _summary(function, subject, calls, fields["witness"], started)
    fields["notices"] += refusals
    return AuditResult(
        contract=contract,
        python=python,
        dtype=dtypes[0] if dtype else None,
        atoms=fixed.atoms,
        support=fixed.support and [str(end) for end in fixed.support],
        seed=seed,
        timeout=timeout,
        fixed={name: str(value) for name, value in chosen.pins.items()},
        within=None if accuracy is None else str(accuracy),
        **fields,
    )


def replay_audit(
    result: AuditResult, function: Function, *, python: str | os.PathLike[str] | None = None
) -> AuditResult:
    """Run the function on the saved witness alone. `holds` then speaks of that one input.

    A result is data: neither the function nor the interpreter that it names is run.
    """
    started, saved = time.perf_counter(), result.witness
    if saved is None:
        raise InputError(f"the audit of {result.function} found no witness to replay")
    python = None if python is None else os.fspath(python)
    contract = (
        contract_named(result.contract)
        .taking(saved.inputs)
        .within(options.read("within", result.within))
    )
    contract = replace(contract, pins=options.read("fix", result.fixed), optional=())
    case = saved_case(contract, saved)
    with opened(function, contract, python, result.timeout) as subject:
        call = subject(case)
    judge = Judge.of(contract, subject.taken, result.dtype)
    if saved.convention is not None:
        judge = judge.keeping(frozenset(saved.convention))
    witness = None
    if not call.declined and judge.problem(call):
        shown = (c for c in judge.loosest if judge.expected(case, c) == saved.expected)
        witness = judge.witness(call, next(shown, judge.loosest[0]))
        witness = witness.model_copy(update={"convention": saved.convention})
    same = witness and (witness.problem, witness.actual) == (saved.problem, saved.actual)
    hint, fault = (result.hint, result.fault) if same else (None, None)
    fields: Fields = {"python": python, "witness": witness, "hint": hint, "fault": fault}
    summary = _summary(function, subject, {"saved": [call]}, witness, started)
    return result.model_copy(update=fields | summary | {"conventions": []})


def _without_refused_dtype(stages: Stages, subject: Subject) -> tuple[Stages, list[str]]:
    """Code that is written for one precision may raise on every input of the other."""
    refused: dict[str, str] = {}
    for dtype in get_args(Dtype):
        for call in (subject(case) for case in stages["dyadic"] if case.dtype == dtype):
            if call.problem != "exception":
                refused.pop(dtype, None)
                break
            refused[dtype] = call.detail
    if len(refused) != 1 or all(case.dtype in refused for case in stages["dyadic"]):
        return stages, []
    ((dtype, detail),) = refused.items()
    kept = {stage: [c for c in cases if c.dtype != dtype] for stage, cases in stages.items()}
    return kept, [
        f"It raised on every {dtype} input of the first stage, so {dtype} was not judged. {detail}"
    ]


def _search(
    stages: Stages, subject: Subject, judge: Judge, planner: Planner
) -> tuple[dict[str, list[Call]], Fields]:
    """Try every case, keeping the plainest convention that fits all the outputs so far."""
    remaining = iter(judge.conventions)
    kept = next(remaining)
    passed: list[Call] = []
    calls: dict[str, list[Call]] = {}
    for stage, planned in stages.items():
        for call in map(subject, planned):
            calls.setdefault(stage, []).append(call)
            if call.declined:
                continue
            if not judge.fits(call, kept):
                fitting = (c for c in remaining if all(judge.fits(t, c) for t in (call, *passed)))
                if (other := next(fitting, None)) is None:
                    return calls, refutation(call, kept, stages, subject, judge, planner)
                kept = other
            passed.append(call)
    if not kept.isdisjoint(GUARDS) and SINGLE not in judge.conventions and _single(calls):
        # The room for a guard has only hidden that float64 accuracy, as asked for, is lacking.
        unguarded = Judge(judge.contract, [c for c in judge.conventions if c.isdisjoint(GUARDS)])
        return _search(stages, subject, unguarded, planner)
    # Only in the first stages do floats keep an exact tie exact.
    ties = judge.tie_break(calls["dyadic"] + calls["boundary"], kept)
    return calls, {"witness": None, "conventions": judge.contract.named(kept) + ties}


def _single(calls: dict[str, list[Call]]) -> bool:
    """Whether float64 inputs with every bit in use got nothing but float32 numbers back."""
    outputs: list[Any] = [call.array for call in calls["general"] if call.case.dtype == "float64"]
    return bool(outputs) and all(np.array_equal(np.float32(array), array) for array in outputs)


def _ranges(cases: Sequence[AuditInput], taken: Sequence[str]) -> dict[str, Span]:
    sizes = {axis: [case.sizes[axis] for case in cases] for axis in cases[0].sizes}
    ranges = {axis: Span(low=min(seen), high=max(seen)) for axis, seen in sizes.items()}
    for argument in cases[0].arguments:
        if argument.name in taken and argument.kind not in ("flag", "mask"):
            values = np.concatenate([case.arrays[argument.name].ravel() for case in cases])
            nonzero = np.abs(values[values != 0])
            smallest = nonzero.min() if nonzero.size else None
            ranges[argument.name] = Span(low=values.min(), high=values.max(), smallest=smallest)
    return ranges


def _evidence(stage: str, cases: Sequence[AuditInput], witness: AuditWitness | None) -> Evidence:
    dtypes = " and ".join(sorted({case.dtype for case in cases}))
    sizes = ", ".join(f"{a} ≤ {max(case.sizes[a] for case in cases)}" for a in cases[0].sizes)
    noun = "cases" if len(cases) > 1 else "case"
    scope = f"{len(cases)} {stage} {noun} in {dtypes}; {sizes}"
    held = Evidence(kind="exact", scope=scope, outcome="holds", check=stage, size=len(cases))
    if witness is None:
        return held
    return held.model_copy(update={"outcome": witness.outcome, "detail": witness.detail})


def _summary(
    function: Function,
    subject: Subject,
    calls: dict[str, list[Call]],
    witness: AuditWitness | None,
    started: float,
) -> Fields:
    """What ran, on what, and with which outcome. A witness comes from the last stage."""
    judged = {stage: [c.case for c in made if not c.declined] for stage, made in calls.items()}
    cases, last = [case for tried in judged.values() for case in tried], list(calls)[-1]
    notices = []
    if declined := [call.detail for call in calls[last] if call.declined and not witness]:
        notices.append(f"Where it raised on integer rewards, it was not judged. {declined[0]}")
    if printed := subject.printed.head.strip():
        notices.append(f"The function or its import printed, starting with: {printed[:200]!r}")
    return {
        "function": name_of(function),
        "in_process": not isinstance(function, str),
        "outcome": witness.outcome if witness else "holds",
        "evidence": [
            _evidence(stage, tried, witness if stage == last else None)
            for stage, tried in judged.items()
            if tried
        ],
        "ranges": _ranges(cases, subject.taken) if cases else {},
        "notices": notices,
        "origin": subject.origin,
        "meta": {"seconds": round(time.perf_counter() - started, 3), "folder": os.getcwd()},
    }
