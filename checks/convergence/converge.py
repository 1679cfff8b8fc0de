"""`tdcheck converge` as a Python call."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor
from fractions import Fraction
from math import ceil, log
from pathlib import Path
from typing import Any, Unpack

from tdcheck.algorithms.registry import Algorithm
from tdcheck.algorithms.setups import LARGEST
from tdcheck.checks.bounds import quantile_rank
from tdcheck.checks.convergence.fidelity import misfit
from tdcheck.checks.convergence.findings import finding
from tdcheck.checks.convergence.jobs import Job
from tdcheck.checks.convergence.limits import values_certificate
from tdcheck.checks.convergence.measures import (
    against_bound,
    bound_values,
    curves,
    first_episodes,
    require_measurable,
)
from tdcheck.checks.convergence.outlooks import beside_simulation
from tdcheck.checks.convergence.rule import check_rule
from tdcheck.checks.convergence.run_sets import STEP_SIZE, run_set
from tdcheck.checks.convergence.runs import examine
from tdcheck.checks.convergence.tracing import first_updates
from tdcheck.checks.pairings.coverage import entry_names
from tdcheck.checks.pairings.distances import Distance
from tdcheck.checks.prediction.outlook import CONFIDENCE, Question
from tdcheck.checks.results.baseline import read_baseline, run_changes
from tdcheck.checks.results.provenance import meta
from tdcheck.checks.results.records import ConvergeResult, Run
from tdcheck.checks.running.cluster import cluster
from tdcheck.checks.running.executors import Progress, threads, worker_count
from tdcheck.checks.running.user_code import blaming_users_code, files_of
from tdcheck.theory.errors import InputError
from tdcheck.theory.options import Given, Settings, read
from tdcheck.theory.policies import PolicySpec

QUANTILE_LEVEL = 0.01
"""The chance that a bound on the error's `--confidence` quantile is too low."""


def converge(
    model: object,
    algorithms: str | Algorithm | Iterable[str | Algorithm] = "td",
    step_sizes: str | Iterable[str] = STEP_SIZE,
    *,
    discount: Given | None = None,
    policy: PolicySpec | None = None,
    terminal: Iterable[str] | None = None,
    axes: str | None = None,
    steps: Given | None = None,
    replicas: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    require_error: Given | None = None,
    confidence: Given | None = None,
    measures: str | Iterable[str] = (),
    episodes: Given | None = None,
    bound_curve: str | None = None,
    trace: int = 0,
    baseline: ConvergeResult | str | Path | None = None,
    progress: Progress | None = None,
    **settings: Unpack[Settings],
) -> ConvergeResult:
    """Run each algorithm with each step size, on shared randomness, and check it against theory.

    `model` is anything that `theory.load` reads, and `settings` are those of `setup_for`. The
    replicas run in `jobs` threads, or on the Dask cluster whose `scheduler` has this address.
    """
    began = time.perf_counter()
    count, copies = read("steps", steps), read("replicas", replicas)
    seed, jobs, trace = read("seed", seed), read("jobs", jobs), read("trace", trace)
    largest_error = read("require_error", require_error)
    required = None if largest_error is None else float(min(largest_error, LARGEST))
    quantile = read("confidence", confidence)
    copies, rank = _order_statistic(quantile, required, copies, adjustable=replicas is None)
    episode_count, names = read("episodes", episodes), read("measure", measures)
    names = names or (("rms",) if episode_count else ())
    if episode_count or "return" in names:
        settings["source"] = settings.get("source") or "online"
    old = None if baseline is None else read_baseline(baseline, ConvergeResult)
    loading = {"discount": discount, "policy": policy, "terminal": terminal, "axes": axes}
    asked = run_set(model, algorithms, step_sizes, loading, settings)
    loaded, acting = asked.model, asked.acting
    for setup in asked.setups:
        require_measurable(setup, names, episode_count)
    work = asked.jobs(count, copies, seed)
    for job in work:
        job.require_memory(worker_count(jobs) if scheduler is None else 1)
    if episode_count and count is None:
        count = max(int(first_episodes(job, 0, episode_count)[0, -1]) for job in _tried(work))
        work = asked.jobs(count, copies, seed)
    for job in work if bound_curve is not None else ():
        bound_values(str(bound_curve), job.checkpoints)
    meter = _Meter(progress, sum(map(_cost, work)))

    def run_of(job: Job, executor: Executor) -> Run:
        by_pairs, report = bool(settings.get("state_action")), meter.watching(job)
        entries = entry_names(loaded, job.setup.algorithm.pairs or by_pairs)
        traced = first_updates(job, trace)
        wrong = misfit(job.setup, loaded, asked.behaviour(job.setup)[1], by_pairs)
        listed = () if job.setup.afterstates else entries
        examined = examine(job, executor, report, entries=listed, misfit=wrong)
        run, distance = examined.run, examined.distance
        high = None if rank is None else float(examined.distances[rank])
        last = run.checkpoints[-1].error
        question = Question(job.checkpoints, float(quantile or CONFIDENCE), required, last)
        extra = asked.labels(job.setup, run.settings) | {
            "meets_requirement": _meets(run, required, high),
            "quantile_bound": high,
            "trace": traced,
            "certificate": run.certificate or values_certificate(job.setup, run.limit),
            "curves": curves(job, distance, names, episode_count, lambda _: report(0)),
            "prediction": beside_simulation(job, examined, question) if run.agrees else None,
        }
        if bound_curve is not None:
            errors = {
                point.step: (point.error.low, point.error.median) for point in run.checkpoints
            }
            extra["bound"] = against_bound(str(bound_curve), errors, "median error")
        run = run.model_copy(update=extra)
        return run.model_copy(update={"finding": finding(job, run, examined)})

    try:
        with blaming_users_code():
            runs = _each(run_of, work, jobs, scheduler)
    finally:
        meter.stopped.set()
    return ConvergeResult(
        seed=seed,
        model=loaded.name,
        runs=runs,
        required_error=required,
        confidence=quantile and float(quantile),
        notices=list(acting.notices),
        changes=None if old is None else list(run_changes(old, loaded.name, runs)),
        meta=meta(began),
    )


def _order_statistic(
    quantile: Fraction | None, required: float | None, replicas: int, adjustable: bool
) -> tuple[int, int | None]:
    """How many replicas to run, and which of their sorted errors bounds the quantile."""
    if quantile is None:
        return replicas, None
    if required is None:
        raise InputError("--confidence is the share of runs that must meet --require-error; give E")
    least = ceil(log(QUANTILE_LEVEL) / log(quantile))
    if replicas < least and not adjustable:
        raise InputError(
            f"{replicas:,} replicas are too few for --confidence {float(quantile):g}: to bound "
            f"that quantile takes at least {least:,}"
        )
    replicas = max(replicas, least)
    rank = quantile_rank(replicas, float(quantile), QUANTILE_LEVEL)
    return replicas, replicas - 1 if rank is None else rank


def _meets(run: Run, required: float | None, high: float | None) -> bool | None:
    """An error is not said to be too large where it is the limit that is too little known."""
    band = run.checkpoints[-1].error
    high = band.high if high is None else high
    if required is None or (run.inconclusive and band.low <= required < high):
        return None
    return high <= required


def _tried(work: list[Job]) -> Iterator[Job]:
    """Each job, once its rule has run on fractions, where a bad index is an error and no crash."""
    for job in work:
        with blaming_users_code():
            if job.pairing.check:
                check_rule(job)
        yield job


def _each(
    run_of: Callable[[Job, Executor], Run], work: list[Job], jobs: int | None, scheduler: str | None
) -> list[Run]:
    if scheduler is None:
        with threads(jobs) as executor:
            return [run_of(job, executor) for job in work]
    files = files_of(job.setup.algorithm.rule for job in work)
    with cluster(scheduler, jobs, files, shared=(Job, Distance)) as workers:
        return workers.together(lambda job: run_of(job, workers), work)


def _cost(job: Job) -> int:
    return job.steps * job.replicas * job.update_cost


class _Meter:
    """Adds up what the workers report, and makes them give up once the caller has."""

    def __init__(self, progress: Progress | None, total: int) -> None:
        self.progress, self.total, self.done = progress, total, 0
        self.stopped, self.lock = threading.Event(), threading.Lock()

    def watching(self, job: Job) -> Any:
        label = f"{job.setup.algorithm.name}, α = {job.setup.step_size}"

        def report(updates: int) -> None:
            if self.stopped.is_set():
                raise CancelledError
            with self.lock:
                self.done += updates * job.update_cost
                if self.progress is not None:
                    # A block that is run again, after its worker died, counts twice.
                    self.progress(min(self.done / self.total, 1), label)

        return report
