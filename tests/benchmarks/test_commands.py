"""Whole commands, as a user runs them, with a warm compile cache."""

import sys
import time
from pathlib import Path

import pytest

from tdcheck.checks import converge
from tests.benchmarks.processes import measured

TDCHECK = Path(sys.executable).with_name("tdcheck")


@pytest.fixture
def timed(tmp_path):
    def run(line):
        """Wall seconds, and the peak memory in MB."""
        used = measured([TDCHECK, *line.split()], tmp_path)
        return used.wall, used.megabytes

    return run


@pytest.mark.parametrize(("line", "limit"), [("--help", 0.3), ("list", 1)])
def test_start(line, limit, timed, ceiling):
    ceiling(f"tdcheck {line}", min(timed(line)[0] for _ in range(5)), limit, "s")


def test_audit(timed, ceiling):
    file = Path(__file__).parents[2] / "examples/audit_c51.py"
    ceiling(
        "tdcheck audit", timed(f"audit {file}:corrected --as categorical-projection")[0], 5, "s"
    )


def test_the_exact_side_does_not_swamp_the_simulation(ceiling):
    def seconds(steps):
        began = time.process_time()
        converge("gym:Taxi-v4", "ctd", discount="0.95", steps=steps, jobs=1)
        return time.process_time() - began

    _, fixed, whole = seconds(1), seconds(1), seconds(10**6)
    ceiling("converge, CTD on Taxi: all but the long run", 100 * fixed / whole, 50, "%")


def test_check(timed, ceiling):
    quick = min(timed("check --effort quick")[0] for _ in range(2))
    ceiling("tdcheck check --effort quick", quick, 20, "s")
    ceiling("tdcheck check", timed("check")[0], 90, "s")
    ceiling("tdcheck report", timed("report tdcheck-report/results.json --out again")[0], 15, "s")


def test_memory_does_not_grow_with_the_steps(timed, ceiling):
    line = "converge cliffs --replicas 2 --steps "
    timed(line + "10")
    short, long = (timed(line + steps)[1] for steps in ("2e6", "2e8"))
    ceiling("memory at 2e8 steps over that at 2e6", long / short, 1.05, "×")


def test_two_cores(ratio):
    def seconds(jobs, steps):
        began = time.perf_counter()
        converge("cliffs", "ctd", steps=steps, jobs=jobs)
        return time.perf_counter() - began

    seconds(1, 10)
    one, two = (min(seconds(jobs, 4 * 10**6) for _ in range(2)) for jobs in (1, 2))
    ratio("two cores / one: converge, CTD on cliffs, 4e6 steps", one / two, 1.8)
