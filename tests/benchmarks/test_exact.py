"""Exact solves beside FLINT's dense solver and Storm, and whole commands.

Each solver is timed on its own form of the same equations, built beforehand, in CPU seconds.
"""

import multiprocessing
import random
import signal
import sys
import time
from fractions import Fraction as F
from math import lcm

import pytest
from flint import fmpz_mat

from tdcheck.checks import exact_moments
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.theory.exact import linear
from tdcheck.theory.fixed_points import categorical, values
from tdcheck.theory.fixed_points.returns import default_support
from tdcheck.theory.model import Outcome, chain_of
from tdcheck.theory.models.loading import load
from tdcheck.theory.transforms import state_chain
from tests.benchmarks.processes import measured

STORM_SECONDS = 2
"""Where Storm is stopped at this limit, the ratio shown is a lower bound."""


def random_chain(size):
    """Three successors a state, at γ = 9/10."""
    rng = random.Random(size)

    def law():
        weights = [rng.randint(1, 4) for _ in range(3)]
        successors = zip(weights, rng.sample(range(size), 3), strict=True)
        return [Outcome(F(w, sum(weights)), F(rng.randint(0, 10)), y) for w, y in successors]

    return chain_of((law() for _ in range(size)), F(9, 10))


def saved_chain(size, folder):
    laws = enumerate(random_chain(size).outcomes)
    rows = "".join(f"s{x},go,s{y},{p},{r}\n" for x, law in laws for p, r, y in law)
    (path := folder / "model.csv").write_text(f"state,action,next,probability,reward\n{rows}")
    return path


def on_51_atoms(model):
    return categorical.equations(state_chain(model), default_support(model, 51))


def taxi():
    return values.equations(state_chain(load("gym:Taxi-v4", discount="9/10")))


def cliff_walk(policy):
    return on_51_atoms(load("gym:CliffWalking-v1", discount="9/10", policy=policy))


# The equations, and the targets as multiples of the speed of FLINT and of Storm.
PROBLEMS = {
    "random, 100 states": (lambda: values.equations(random_chain(100)), 1, None),
    "random, 500 states": (lambda: values.equations(random_chain(500)), 2, 2),
    "random, 2,000 states": (lambda: values.equations(random_chain(2000)), 10, 2),
    "Taxi": (taxi, 2, 2),
    "categorical, 10 by 51": (lambda: on_51_atoms(random_chain(10)), 2, 2),
    "cliff walk, 48 by 51": (lambda: cliff_walk("uniform"), 2, 2),
    "cliff walk, 48 by 51, acyclic": (lambda: cliff_walk("optimal"), None, 2),
}


def timed(function):
    """The least CPU time of the calls that fit in half a second, and the answer."""
    times = []
    while sum(times) < 0.5:
        start = time.thread_time()
        answer = function()
        times.append(time.thread_time() - start)
    return min(times), answer


def flint_solve(rows, rhs):
    A, b = fmpz_mat(len(rows), len(rows)), fmpz_mat(len(rows), 1)
    for i, row in enumerate(rows):
        scale = lcm(rhs[i].denominator, *(a.denominator for a in row.values()))
        b[i, 0] = int(rhs[i] * scale)
        for j, a in row.items():
            A[i, j] = int(a * scale)
    seconds, x = timed(lambda: A.solve(b))
    return seconds, F(int(x[0, 0].p), int(x[0, 0].q))


def storm_solve(rows, rhs, answers):
    """x = b + Px as the expected reward until a sink, which takes the mass that P lacks."""
    import stormpy
    from stormpy import Rational, datastructures, models

    size = len(rows)
    builder = datastructures.SparseMatrixBuilder[Rational]()
    for i, row in enumerate([*rows, {size: F(0)}]):
        law = {j: (i == j) - a for j, a in row.items()}
        law[size] = law.get(size, 0) + 1 - sum(law.values())
        for j in sorted(j for j in law if law[j]):
            builder.add_next_value(i, j, Rational(str(law[j])))
    labels = models.StateLabeling(size + 1)
    for label, state in ("init", 0), ("end", size):
        labels.add_label(label)
        labels.add_label_to_state(label, state)
    rewards = models.SparseRewardModel[Rational]([Rational(str(b)) for b in [*rhs, 0]])
    parts = models.SparseModelComponents[Rational](builder.build(), labels, {"": rewards})
    chain, query = models.SparseDtmc[Rational](parts), stormpy.parse_property('R=? [F "end"]')

    def solve():
        signal.setitimer(signal.ITIMER_PROF, STORM_SECONDS)
        return stormpy.model_checking(chain, query)

    seconds, result = timed(solve)
    signal.setitimer(signal.ITIMER_PROF, 0)
    answers.send((seconds, F(str(result.get_value(0)))))


def storm_in_child(rows, rhs):
    """Storm's time and answer, or None if one solve uses up its CPU seconds."""
    context = multiprocessing.get_context("spawn")
    received, sent = context.Pipe()
    child = context.Process(target=storm_solve, args=(rows, rhs, sent))
    child.start()
    child.join()
    assert child.exitcode in (0, -signal.SIGPROF)
    return received.recv() if child.exitcode == 0 else None


@pytest.mark.parametrize("name", [name for name, (_, target, _) in PROBLEMS.items() if target])
def test_beside_flint(name, benchmark, ratio):
    build, target, _ = PROBLEMS[name]
    rows, rhs = build()
    x = benchmark.pedantic(linear.solve, (rows, rhs), rounds=2, warmup_rounds=1)
    theirs, first = flint_solve(rows, rhs)
    assert x[0] == first
    ours, _ = timed(lambda: linear.solve(rows, rhs))
    ratio(f"exact solve / FLINT: {name} ({ours * 1e3:.1f} ms)", theirs / ours, target)


@pytest.mark.parametrize("name", [name for name, (*_, target) in PROBLEMS.items() if target])
def test_beside_storm(name, ratio):
    pytest.importorskip("stormpy")
    build, _, target = PROBLEMS[name]
    rows, rhs = build()
    ours, x = timed(lambda: linear.solve(rows, rhs))
    if answer := storm_in_child(rows, rhs):
        assert x[0] == answer[1]
        ratio(f"exact solve / Storm: {name}", answer[0] / ours, target)
    else:
        ratio(f"exact solve / Storm, stopped early: {name}", STORM_SECONDS / ours, target)


@pytest.mark.parametrize(
    ("size", "flags", "seconds"), [(2_000, [], 3), (100_000, ["--enclose"], 10)]
)
def test_command(size, flags, seconds, tmp_path, ceiling):
    path = saved_chain(size, tmp_path)
    program = [sys.executable, "-c", "from tdcheck.reports.cli.application import main; main()"]
    used = measured([*program, "solve", path, "--discount", "0.9", "--json", *flags])
    assert f'"s{size - 1}"'.encode() in used.output
    name = " ".join(["tdcheck solve", *flags]) + f", {size:,} states"
    ceiling(name, used.wall, seconds, "s")
    ceiling(f"{name}, CPU time", used.cpu, seconds, "s")
    if flags:
        ceiling(f"{name}, memory", used.megabytes, 1000, "MB")


def test_categorical_command(tmp_path, cpu, ceiling):
    saved_chain(100, tmp_path)
    seconds = cpu("solve model.csv --discount 0.9 --for categorical")
    ceiling("tdcheck solve --for categorical, 100 states, CPU time", seconds, 10, "s")


def test_short_run_of_qtd(tmp_path, cpu, ceiling):
    cpu("converge cliffs --algorithm qtd --steps 10 --jobs 1")  # This compiles.
    saved_chain(10_000, tmp_path)
    seconds = cpu("converge model.csv --discount 0.9 --algorithm qtd --steps 1000 --jobs 1")
    ceiling("tdcheck converge, QTD, 10,000 states, 1,000 steps, CPU time", seconds, 10, "s")


@pytest.mark.parametrize("step_size", ["1/(k+1)", "(k+1)^-0.7"])
def test_moments_in_floats(step_size, ceiling):
    laws = [[Outcome(F(1, 3), F(x), 0), Outcome(F(2, 3), F(2), 1)] for x in range(2)]
    setup = setup_for(chain_of(laws, F(9, 10)), "td", step_size)
    seconds, _ = timed(lambda: exact_moments(setup, 1600, floats=True))
    ceiling(f"exact_moments in floats, 2 states, 1,600 steps of {step_size}", seconds, 0.1, "s")
