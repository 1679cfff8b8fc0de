"""Runs in order, and their predictions in words: what the terminal and the pages share."""

from collections.abc import Sequence
from math import inf
from typing import TypeVar

from tdcheck.checks.results.predictions import Prediction, Tuned, Tuning
from tdcheck.checks.results.records import PredictedRun, Run
from tdcheck.reports.numbers import decimal

R = TypeVar("R", bound=Run | PredictedRun)


def by_limit(runs: Sequence[R]) -> list[list[R]]:
    """The runs, gathered by what they should converge to."""
    groups: list[list[R]] = []
    for run in runs:
        if alike := next((group for group in groups if _goal(group[0]) == _goal(run)), None):
            alike.append(run)
        else:
            groups.append([run])
    return groups


def _goal(run: Run | PredictedRun) -> object:
    return run.limit.name, run.limit.values, run.limit.upper, run.limit.sketch, run.norm


def tuned_steps(tuning: Tuning) -> list[tuple[str, Tuned]]:
    """Each tuned step size once, with what it is best at."""
    if tuning.best and tuning.best == tuning.guaranteed:
        return [("best step size found, which is also guaranteed", tuning.best)]
    named = ("best step size found", tuning.best), ("best that is guaranteed", tuning.guaranteed)
    return [(what, tuned) for what, tuned in named if tuned]


def last_error(run: Run | PredictedRun) -> float | None:
    return run.checkpoints[-1].error.median if run.checkpoints else None


def ranked(runs: Sequence[R]) -> list[list[R]]:
    """For each limit, its runs from the least last error up. Wrong ones come last."""

    def place(run: R) -> tuple[bool, float]:
        error = last_error(run)
        return isinstance(run, Run) and not run.agrees, inf if error is None else error

    return [sorted(group, key=place) for group in by_limit(runs)]


def rate_in_words(prediction: Prediction) -> str:
    if prediction.diverges:
        return "It is predicted to diverge."
    if prediction.rate is None:
        return "No power of k is predicted as its rate."
    if prediction.rate == 0:
        return "It is predicted to stall short of the limit."
    return f"In the end it is predicted to fall like 1/k^{prediction.rate:.3g}, up to logarithms."


def time_in_words(prediction: Prediction) -> str:
    if not prediction.target or prediction.diverges:
        return ""
    goal = f"{100 * (prediction.confidence or 0):g}% of runs within {decimal(prediction.target, 3)}"
    if prediction.steps_needed is None:
        return f"No number of updates is predicted to keep {goal}."
    return f"About {decimal(prediction.steps_needed, 2)} updates are predicted to keep {goal}."
