"""The contracts for returns along a trajectory, on and off policy."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from tdcheck.checks.audits.answers import GUARDS, Answers, Call, Grading, within
from tdcheck.checks.audits.arguments import Argument, Values, largest
from tdcheck.checks.audits.contract import Contract, Fault
from tdcheck.checks.audits.contracts import steps
from tdcheck.checks.audits.contracts.steps import A_NEXT, DISCOUNTS, FLAGS, LAM, Q_NEXT, REWARDS
from tdcheck.checks.audits.probing import Probe
from tdcheck.theory.operators import returns
from tdcheck.theory.operators.backups import Row

NEXT_VALUES = Argument("next_values", "T", "real", "the value of the state that each step enters")
N = Argument("n", "", "count", "int: the most steps before bootstrapping")
PI_NEXT = Argument("pi_next", "TA", "law", "the target policy at the next state")
MU_NEXT = Argument("mu_next", "T", "chance", "the behaviour policy's probability of a_next")

HINTS = steps.HINTS | {
    "short-window-full-discount": "A window of m < n steps gets the full discount γⁿ. Use γᵐ.",
    "bootstrap-discounted-once": "The bootstrap is discounted once. After m steps it needs γᵐ.",
    "window-length": "The window is one step too long or too short. It holds n rewards.",
    "bootstrap-from-last-state": "It bootstraps from the last state, not from its successor. "
    "next_values[t] is already the value of the state that step t enters.",
    "lambda-reversed": "λ and 1 − λ change places. λ weights the longer return.",
    "trace": "The trace is another method's. Retrace uses λ·min(1, π/μ), and tree backup λπ.",
    "trace-shifted": "The trace is off by one step. Step t uses that of a_next[t].",
}


def _bounds(x: Values, grading: Grading, table: Any, stops: Sequence[bool], most: int) -> Row:
    """The room for rounding in returns that span at most `most` steps.

    Written as a sum of TD errors, which is its longest form, a return over m steps has weights
    of at most 1 on m rewards and 2m values. Each step back rounds a term 8 more times: γ, λ, π, μ
    and their products, and the sum. An expectation over actions adds A. The scale is that of the
    longest window, since code may take a return as the difference of two longer sums.
    """
    gamma = x["gamma"] if "gamma" in x else max(x["discounts"])
    counts = 8 * np.array(steps.lengths(stops, most)) + table.shape[1] + 4
    rooms = steps.room(counts * min(most, len(stops)), gamma, x["rewards"], table, table)
    return [grading.eps * Fraction(room) for room in rooms]


def _each_within(found: Row, bounds: Row) -> Answers:
    return [[within([value], bound)] for value, bound in zip(found, bounds, strict=True)]


def n_step(x: Values, grading: Grading) -> Answers:
    """`theory`'s n-step returns, each from the next, so that the cost does not grow with n."""
    rewards, values, gamma, n = x["rewards"], x["next_values"], x["gamma"], x["n"]
    one_step, stops = rewards + steps.discounts(x) * values, steps.ends(x)
    lengths, found, fading = steps.lengths(stops, n), list(one_step), gamma ** min(n, len(stops))
    for t in reversed(range(len(stops))):
        if lengths[t] > 1:
            found[t] = rewards[t] + gamma * found[t + 1]
            if lengths[t + 1] == n:  # That window ends a step later: take its last TD error out.
                found[t] -= fading * (one_step[t + n] - values[t + n - 1])
    return _each_within(found, _bounds(x, grading, values[:, None], stops, n))


def lambda_returns(x: Values, grading: Grading) -> Answers:
    values, stops = x["next_values"], steps.ends(x)
    found = returns.lambda_returns(x["rewards"], steps.discounts(x), values, stops, x["lam"])
    return _each_within(found, _bounds(x, grading, values[:, None], stops, len(stops)))


def traced(x: Values, grading: Grading, trace: Callable[[Any, Any], Any]) -> Answers:
    """Off-policy returns whose trace is λ·trace(π, μ), over the actions that were taken."""
    q, count = x["q_next"], len(x["rewards"])
    taken = np.arange(count), x["a_next"].astype(int)
    pi, mu, rated = x["pi_next"][taken], x["mu_next"], q[taken]
    traces = x["lam"] * trace(pi, mu)
    expected = (x["pi_next"] * q).sum(axis=1)
    found = returns.traced_returns(x["rewards"], x["discounts"], expected, rated, traces)
    bounds = _bounds(x, grading, q, list(x["discounts"] == 0), count)
    if grading.guard:
        # A guard moves the expectation and the trace, and earlier steps inherit that.
        clamped = np.array([grading.clamped(law) for law in x["pi_next"]])
        low = x["lam"] * trace(pi * (1 - clamped), mu + grading.guard)
        below_1 = [min(chance, 1 - grading.guard) for chance in mu]
        high = x["lam"] * trace(pi + grading.guard, below_1)
        moved = Fraction(0)
        for t in reversed(range(count)):
            moved = high[t] * moved + 2 * clamped[t] * largest(q[t])
            if t + 1 < count:
                moved += max(high[t] - traces[t], traces[t] - low[t]) * abs(found[t + 1] - rated[t])
            if moved := x["discounts"][t] * moved:  # Up to a float, to keep the fractions short.
                moved = Fraction(math.nextafter(float(moved), math.inf))
            bounds[t] += moved
    return _each_within(found, bounds)


def _tree_trace(pi: Any, mu: Any) -> Any:
    return pi


def _clipped_ratio(pi: Any, mu: Any) -> Any:
    return np.minimum(1, pi / mu)


WINDOWS = """
    ended = ahead(terminated | truncated | is_last(T), T, J)
    in_window = (index(J) < n) & (previous(cumsum(ended, J), J) == 0)
    length = sum(in_window, J)
    earned = sum(in_window * gamma ** index(J) * ahead(rewards, T, J), J)
    bootstrap = take(ahead(~terminated * next_values, T, J), length - 1, J)
    returns = earned + gamma ** length * bootstrap"""
MIXTURE = """
    stops = terminated | truncated | is_last(T)
    returns = rewards + gamma * ~terminated * where(stops, next_values, {})
    output = returns""".format("(1 - lam) * next_values + lam * next(returns, T)")
CORRECTION = """
    one_step = rewards + gamma * ~terminated * next_values
    trace = gamma * lam * ~(terminated | truncated | is_last(T))
    returns = one_step + trace * (next(returns, T) - next_values)"""
TRACED = """
    pi_taken = take(pi_next, a_next, A)
    q_taken = take(q_next, a_next, A)
    expected = sum(pi_next * q_next, A)
    trace = lam * {}
    returns = rewards + discounts * (expected + trace * ~is_last(T) * (next(returns, T) - q_taken))
    output = returns"""
CLIPPED = "minimum(1, pi_taken / mu_next)"
FAULTS: tuple[Fault, ...] = (
    ("short-window-full-discount", {"gamma ** length": "gamma ** n"}),
    ("bootstrap-discounted-once", {"gamma ** length": "gamma"}),
    ("window-length", {"< n": "< n + 1"}),
    ("window-length", {"< n": "< maximum(1, n - 1)"}),
    *(
        ("bootstrap-from-last-state", {"next_values": f"{shift}(next_values, T)"})
        for shift in ("previous", "previous_or_first", "previous_wrapped")
    ),
    ("lambda-reversed", {"lam *": "(1 - lam) *", "(1 - lam) * next_values": "lam * next_values"}),
    ("lambda-reversed", {"trace = lam": "trace = (1 - lam)"}),
    ("trace", {CLIPPED: "pi_taken"}),
    ("trace", {"lam * pi_taken": f"lam * {CLIPPED}"}),
    *(("trace", {f"lam * {trace}": "lam"}) for trace in (CLIPPED, "pi_taken")),
    ("trace-shifted", {"trace * ": "next_wrapped(trace, T) * "}),
    ("trace-shifted", {"trace * ": "previous_wrapped(trace, T) * "}),
)


def _tail_missing(probe: Probe) -> Iterator[str]:
    def only_full_windows(call: Call) -> bool:
        count = max(0, call.case.sizes["T"] - call.case.exact["n"] + 1)
        return call.array is not None and call.array.shape == (count,)

    if probe.place is None and all(map(only_full_windows, [probe.witness, *probe.samples])):
        yield "It returns T − n + 1 numbers. The last n − 1 steps need shorter windows."


def _in_time(*arguments: Argument) -> tuple[Argument, ...]:
    """The same arguments along a trajectory, instead of across a batch."""
    return tuple(a._replace(axes=a.axes.replace("B", "T")) for a in arguments)


def _off_policy(name: str, formula: str, trace: Any, text: str) -> Contract:
    return Contract(
        name,
        _in_time(REWARDS, DISCOUNTS, Q_NEXT, A_NEXT, PI_NEXT, MU_NEXT, LAM),
        "T",
        f"G[t] = r + discount·(E_π q_next + c·(G[t+1] − q_next[a_next])), with c = {formula}. "
        "The last step bootstraps from E_π q_next.",
        partial(traced, trace=trace),
        formulas=(TRACED.format(text),),
        faults=(*steps.DISCOUNT_FAULTS, *FAULTS),
        hints=HINTS,
        options=(tuple(GUARDS),),
        stages={"distant-reward": steps.distant},
    )


def _on_policy(name: str, title: str, extra: Argument, reference: Any, *formulas: str) -> Contract:
    return Contract(
        name,
        _in_time(REWARDS, NEXT_VALUES, *FLAGS, extra),
        "T",
        f"The {title} from every step. A window stops at an episode's end or the last step, and "
        "bootstraps unless terminated.",
        reference,
        formulas=formulas,
        faults=(*steps.FLAG_FAULTS, *FAULTS),
        hints=HINTS,
        stages={"distant-reward": steps.distant},
    )


_N_STEP = _on_policy("n-step-returns", "n-step return", N, n_step, WINDOWS)
CONTRACTS = (
    replace(_N_STEP, remarks=(_tail_missing,)),
    _on_policy("lambda-returns", "λ-return", LAM, lambda_returns, MIXTURE, CORRECTION),
    _off_policy("tree-backup-returns", "λπ", _tree_trace, "pi_taken"),
    _off_policy("retrace-returns", "λ·min(1, π/μ)", _clipped_ratio, CLIPPED),
)
