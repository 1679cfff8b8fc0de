"""The whole convergence check of one job."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from tdcheck.algorithms.steps import Array
from tdcheck.checks.bounds import median_band
from tdcheck.checks.convergence.jobs import Job
from tdcheck.checks.convergence.law import MomentsByStep, check_law
from tdcheck.checks.convergence.limits import LISTED_NUMBERS, limit_of
from tdcheck.checks.convergence.long_run import Totals, merged, simulate
from tdcheck.checks.convergence.replay import check_replay, confirmed
from tdcheck.checks.convergence.rule import check_rule, with_mean_update
from tdcheck.checks.convergence.sampler import check_sampler
from tdcheck.checks.convergence.settings import described
from tdcheck.checks.dynamics.analysis import Dynamics
from tdcheck.checks.own_updates import OwnUpdate
from tdcheck.checks.pairings.coverage import coverage, row_names
from tdcheck.checks.pairings.distances import Distance
from tdcheck.checks.pairings.pairing import Situation
from tdcheck.checks.results.records import Band, Checkpoint, Hypothesis, Limit, Run, failed
from tdcheck.checks.running.executors import Inline, InOrder
from tdcheck.theory.errors import ModelError
from tdcheck.theory.fixed_points.control import greedy_losses

Report = Callable[[int], None]
FAR = 0.1
"""An error above this share of its start is called far."""
PROVED = (
    "Proved for this model: the certificate bounds the mean squared error at every step, and "
    "`tdcheck verify` checks it. Still cited are the comparison tests that decide Σα and Σα², and "
    "the supermartingale convergence theorem. The proof is of exact arithmetic, not of floats."
)


class Examined(NamedTuple):
    run: Run
    distances: Array
    """Upper bounds on each replica's last distance from the limit, sorted."""
    distance: Distance
    totals: Totals
    dynamics: Dynamics
    coarse: float
    """How far the limit is from the law of the return, at least."""


def examine(
    job: Job,
    executor: Executor | None = None,
    report: Report | None = None,
    *,
    entries: Sequence[str] = (),
    misfit: str = "",
    brief: bool = False,
) -> Examined:
    """Run the job and test it. `entries` names all that the model had, reachable or not.

    `misfit` says how the setup differs from the model that it was made from, if it does.
    `report` is told of the long run's updates. `brief` leaves out what only a reader needs.
    """
    setup, pairing, executor = job.setup, job.pairing, executor or Inline()
    reach, names = coverage(setup), row_names(setup)
    limit, distance = limit_of(setup, pairing, reach.rows)
    # On fractions first: there an index outside the table is an error, and not a crash.
    rule = check_rule(job)
    quiet = None if report is None else lambda _: report(0)
    replaying = executor.submit(check_replay, job, quiet)
    blocks = InOrder(executor, simulate, ((job, distance, block, report) for block in job.blocks()))
    law, known = check_law(job, quiet, stand_ins=not brief)
    sentence, coarse = ("", 0.0) if brief else pairing.representation.approximation(distance.centre)
    run = merged(blocks)
    tables = {"at the limit": distance.centre, "on the last table of a replica": run.first_table}
    rule, dynamics = with_mean_update(job, pairing.recheck(rule, tables), brief)
    own = isinstance(setup.algorithm, OwnUpdate)
    replay = confirmed(*replaying.result(), run.first_table)
    # Only the replay ties a user's compiled update to the Python function that was analysed.
    code = replay if own and replay.status == "failed" else rule
    assumed = pairing.theorem.decide(Situation(setup, pairing.problem, reach, code))
    sampler = failed(misfit) if misfit else check_sampler(job, run.counts)
    if misfit:
        assumed.append(Hypothesis(name="the model is the one given", holds=False, reason=misfit))
    tests = {"rule": rule, "replay": replay, "sampler": sampler, "law": law}
    radius = distance.radius or limit.radius
    # A run may start at its limit, so the limit's own size is a second measure of what is far.
    far = FAR * max(np.median(run.errors[:, 0]), distance.scale())
    inconclusive = _too_loose(radius, far) or (_unconfirmed(dynamics, run, far) if own else "")
    guaranteed = all(hypothesis.holds for hypothesis in assumed)
    rank, confidence = median_band(job.replicas)
    reached = {names[row] for row in reach.rows}
    least = min(reach.rows, key=run.least_visits.__getitem__)
    record = Run(
        algorithm=setup.algorithm.name,
        step_size=setup.step_size.text,
        settings=described(setup) | {"steps": str(job.steps), "replicas": str(job.replicas)},
        guaranteed=guaranteed,
        theorem=str(pairing.theorem),
        limit=limit.model_copy(update={"approximation": "" if inconclusive else sentence}),
        hypotheses=assumed,
        tests=tests,
        agrees=all(part.status != "failed" for part in tests.values()),
        norm=distance.norm,
        band=f"the median over {job.replicas:,} replicas, with {confidence:.1%} confidence",
        checkpoints=_checkpoints(job, distance, run, known, rank),
        estimate={} if brief else _estimate(job, distance, run, names),
        unreached=[name for name in entries or names if name not in reached],
        least_visits=int(run.least_visits[least]),
        least_visited=names[least],
        weighted_error=float(np.median(run.weighted)),
        greedy_loss=None if brief else _greedy_loss(job, run),
        finding=inconclusive,
        inconclusive=bool(inconclusive),
        notices=list(_notices(job, run, limit, radius, dynamics, guaranteed)),
        stable=dynamics.stable,
        certificate=dynamics.certificate,
    )
    distances = np.sort(run.errors[:, -1]) + distance.radius
    return Examined(record, distances, distance, run, dynamics, coarse)


def _too_loose(radius: float, far: float) -> str:
    """A finding, if the limit's enclosure cannot tell a run that is far from one that is not."""
    if radius <= far or radius < sys.float_info.epsilon:
        return ""
    return (
        f"Inconclusive: the limit is known only to within {radius:.2g}, which is too little to "
        "tell whether the run comes near it."
    )


def _unconfirmed(dynamics: Dynamics, run: Totals, far: float) -> str:
    """A finding, if a user's update names a limit, and nothing shows that it goes there."""
    fit = dynamics.fit
    if fit is None or fit.holds is False:
        return ""
    start, end = np.median(run.errors[:, [0, -1]], axis=0)
    progress = f"Its error went from {start:.3g} to {end:.3g}."
    if fit.holds is None:
        return f"Inconclusive: the limit that it names is not confirmed. {fit.reason} {progress}"
    if not (dynamics.stable or dynamics.diverges or end <= far):
        return (
            "Inconclusive: it would rest at the limit that it names, but neither a proof nor this "
            f"run shows that it goes there. {progress} More --steps may show it."
        )
    return ""


def _checkpoints(
    job: Job, distance: Distance, run: Totals, known: MomentsByStep, rank: int
) -> list[Checkpoint]:
    points = []
    for step, errors in zip(job.checkpoints, np.sort(run.errors, axis=0).T, strict=True):
        low, high = max(errors[-1 - rank] - distance.radius, 0), errors[rank] + distance.radius
        band = Band(low=low, median=np.median(errors), high=high)
        bias = deviation = None
        if step in known and not job.setup.average:
            mean = known[step].mean[: distance.centre.size].reshape(1, *distance.centre.shape)
            bias, deviation = float(distance(mean)[0]), _deviation(distance, known[step].covariance)
        points.append(Checkpoint(step=step, error=band, bias=bias, deviation=deviation))
    return points


def _deviation(distance: Distance, covariance: Array) -> float:
    """The largest root mean square of a row's deviation from its mean."""
    width = distance.centre.shape[1]
    blocks = (covariance[r * width :, r * width :][:width, :width] for r in distance.rows)
    return float(np.sqrt(max(0, *map(distance.mean_square, blocks))))


def _estimate(
    job: Job, distance: Distance, run: Totals, names: list[str]
) -> dict[str, list[float]]:
    if distance.centre.size > LISTED_NUMBERS:
        return {}
    (mean,) = distance.estimates(run.total[None] / job.replicas)
    return dict(zip(names, mean.tolist(), strict=True))


def _greedy_loss(job: Job, run: Totals) -> float | None:
    if not job.setup.algorithm.pairs or job.setup.model.is_chain:
        return None
    try:
        return float(np.median(greedy_losses(job.setup.model, run.greedy)))
    except ModelError:
        return None  # Undiscounted, a policy can have values where no best policy exists.


def _notices(
    job: Job, run: Totals, limit: Limit, radius: float, dynamics: Dynamics, guaranteed: bool
) -> Iterator[str]:
    setup = job.setup
    if guaranteed and dynamics.certificate and dynamics.certificate.get("mean_square"):
        yield PROVED
    if limit.certainty == "enclosure":
        yield (
            "The exact limit would take too long or is not rational, so the error is measured "
            f"against a certified enclosure of radius {radius:.2g}."
        )
    yield from job.pairing.representation.notices()
    if run.truncated:
        yield f"{run.truncated:,} episodes were cut after {setup.truncate:,} steps."
    if job.pairing.problem.evaluates_actions:
        algorithm = setup.algorithm
        control = "; --epsilon makes it a control method" if "epsilon" in algorithm.options else ""
        yield f"{algorithm.name} evaluates the policy here{control}."
    if setup.counts_all and "n" in setup.step_size.variables:
        yield "One step size serves the whole update, so n counts all updates, as k does."
    if setup.source == "synchronous":
        yield f"A step updates all {setup.sweep:,} entries from the same old table."
    if setup.average:
        yield "Errors and estimates are those of the running mean of the iterates."
    if setup.features is not None:
        yield from (f"Features: {notice}." for notice in setup.features.notices)
    if setup.whole and dynamics.stable is None and dynamics.reason:
        yield f"Stability is not decided: {dynamics.reason}."
