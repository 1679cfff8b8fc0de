"""`tdcheck predict` as a Python call."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Unpack

import numpy as np

from tdcheck.algorithms.registry import Algorithm
from tdcheck.algorithms.setups import LARGEST
from tdcheck.checks.convergence.jobs import Job
from tdcheck.checks.convergence.limits import limit_of, values_certificate
from tdcheck.checks.convergence.measures import against_bound, bound_values
from tdcheck.checks.convergence.outlooks import hypotheses_of, with_caveat
from tdcheck.checks.convergence.rule import check_rule, with_mean_update
from tdcheck.checks.convergence.run_sets import STEP_SIZE, run_set
from tdcheck.checks.convergence.settings import described
from tdcheck.checks.dynamics.analysis import dynamics_of
from tdcheck.checks.pairings.coverage import coverage
from tdcheck.checks.prediction.adapter import Subject, describe
from tdcheck.checks.prediction.outlook import CONFIDENCE, Question, in_words, prediction_of
from tdcheck.checks.prediction.scrutiny import require_light_tails
from tdcheck.checks.results.predictions import Prediction, Tuned, Tuning
from tdcheck.checks.results.provenance import meta
from tdcheck.checks.results.records import Part, PredictedRun, PredictResult
from tdcheck.checks.running.executors import Progress
from tdcheck.checks.running.user_code import blaming_users_code
from tdcheck.theory.options import Given, Settings, read
from tdcheck.theory.policies import PolicySpec
from tdcheck.theory.prediction import tuning
from tdcheck.theory.prediction.recursions import NoPrediction
from tdcheck.theory.schedules.grammar import parse


def predict(
    model: object,
    algorithms: str | Algorithm | Iterable[str | Algorithm] = "td",
    step_sizes: str | Iterable[str] | None = None,
    *,
    discount: Given | None = None,
    policy: PolicySpec | None = None,
    terminal: Iterable[str] | None = None,
    axes: str | None = None,
    steps: Given | None = None,
    error: Given | None = None,
    confidence: Given | None = None,
    tune: bool = False,
    bound_curve: str | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    **settings: Unpack[Settings],
) -> PredictResult:
    """Predict the error of each algorithm with each step size, as `converge` would measure it.

    With `tune` and no step size, each algorithm takes the best that is found for `steps`. The
    `seed` is that of the tables on which a rule is tried; a prediction does not depend on it.
    """
    began = time.perf_counter()
    target, level = read("error", error), float(read("confidence", confidence) or CONFIDENCE)
    target = None if target is None else float(min(target, LARGEST))
    seed, tune = read("seed", seed), read("tune", tune)
    sizes = STEP_SIZE if step_sizes is None else step_sizes
    loading = {"discount": discount, "policy": policy, "terminal": terminal, "axes": axes}
    asked = run_set(model, algorithms, sizes, loading, settings)
    work = asked.jobs(read("steps", steps), 1, seed)
    for job in work if bound_curve else ():
        bound_values(str(bound_curve), job.checkpoints)
    runs: list[PredictedRun] = []
    for job in work:
        if progress is not None:
            progress(len(runs) / len(work), f"predicting {job.setup.algorithm.name}")
        question = Question(job.checkpoints, level, target)
        with blaming_users_code():
            run = _run(job, question, tune, adopt=step_sizes is None)
        extra = asked.labels(job.setup, run.settings)
        if bound_curve and run.checkpoints:
            medians = {point.step: (point.error.median,) * 2 for point in run.checkpoints}
            extra["bound"] = against_bound(bound_curve, medians, "predicted median error")
        runs.append(run.model_copy(update=extra))
    return PredictResult(
        seed=seed,
        model=asked.model.name,
        runs=runs,
        notices=list(asked.acting.notices),
        meta=meta(began),
    )


def _run(job: Job, question: Question, tune: bool, adopt: bool) -> PredictedRun:
    """With `adopt`, the run takes the tuned step size in place of its own."""
    setup, pairing, reach = job.setup, job.pairing, coverage(job.setup)
    limit, distance = limit_of(setup, pairing, reach.rows)
    rule, dynamics = with_mean_update(job, check_rule(job))
    subject = Subject(setup, pairing, distance, dynamics)
    tuned = _tuning(job, subject, rule) if tune and rule.status != "failed" else None
    if adopt and tuned and tuned.best:
        setup = replace(setup, step_size=parse(tuned.best.step_size))
        # A certificate names its step size.
        dynamics = dynamics_of(setup, pairing) if dynamics.certificate else dynamics
    if rule.status == "failed":
        prediction = Prediction(refusal=f"the rule disagrees with its theory. {rule.reason[:-1]}")
    else:
        prediction = prediction_of(subject._replace(setup=setup), question)
    assumed = hypotheses_of(job, setup, rule)
    guaranteed = all(hypothesis.holds for hypothesis in assumed)
    if guaranteed:
        prediction = with_caveat(prediction, replace(job, setup=setup), rule)
    return PredictedRun(
        **dict(prediction),
        algorithm=setup.algorithm.name,
        step_size=setup.step_size.text,
        settings=described(setup) | {"steps": str(job.steps)},
        stable=dynamics.stable,
        limit=limit,
        certificate=dynamics.certificate or values_certificate(setup, limit),
        guaranteed=guaranteed,
        theorem=str(pairing.theorem),
        hypotheses=assumed,
        norm=distance.norm,
        tuning=tuned,
        finding=in_words(prediction, guaranteed),
    )


def _tuning(job: Job, subject: Subject, rule: Part) -> Tuning:
    try:
        found = describe(subject)
        with np.errstate(all="ignore"):
            choices = tuning.tune(found.recursion, found.norm, job.steps)
            for choice in dict.fromkeys(choices):
                require_light_tails(subject, found, parse(choice.step_size), job.steps)
    except NoPrediction as reason:
        return Tuning(note=f"Not tuned: {reason}.")
    best, falling = (Tuned(step_size=each.step_size, error=each.error) for each in choices)
    assumed = hypotheses_of(job, replace(job.setup, step_size=parse(falling.step_size)), rule)
    if unmet := next((each for each in assumed if not each.holds), None):
        return Tuning(best=best, note=f"No step size that was tried is guaranteed. {unmet.reason}")
    return Tuning(best=best, guaranteed=falling)
