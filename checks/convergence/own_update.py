"""The pairing of a user's whole update. It is its own formula, and is held to what it names."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from math import inf
from random import Random
from typing import Any

import numpy as np

from tdcheck.algorithms.compiled.learner import Engine
from tdcheck.algorithms.setups import Setup
from tdcheck.algorithms.steps import Constants, Step
from tdcheck.checks.convergence.float_errors import Ledger
from tdcheck.checks.dynamics.analysis import Dynamics, dynamics_of
from tdcheck.checks.dynamics.effects import Runner
from tdcheck.checks.dynamics.quantities import named_problem
from tdcheck.checks.own_updates import OwnUpdate
from tdcheck.checks.pairings.linear_theorems import linear_theorem
from tdcheck.checks.pairings.pairing import NO_LIMIT, Pairing, Situation, Theorem
from tdcheck.checks.pairings.representations import UNDERFLOW, Values
from tdcheck.checks.pairings.weights import Weights, weights_problem
from tdcheck.checks.results.records import Part, failed, not_applicable, passed
from tdcheck.checks.windows import as_step, draws
from tdcheck.theory import rewards
from tdcheck.theory.errors import InputError, LimitError
from tdcheck.theory.operators.backups import Path, Row, Transition
from tdcheck.theory.operators.updates import Place, Stack
from tdcheck.theory.schedules.domain import Verdict
from tdcheck.theory.solutions import Solution

MAX_NUMBERS = 10_000
"""Each replayed update is redone on all the tables, as it may write anywhere."""


class OwnWholeUpdate:
    def __init__(self, setup: Setup, algorithm: OwnUpdate) -> None:
        self.setup, self.estimates, self.runner = setup, algorithm.estimates, Runner(setup)
        if setup.source == "prioritised":
            raise InputError("--source prioritised needs a rule that moves one row")
        if self.runner.cells > MAX_NUMBERS:
            raise LimitError(
                f"an update of your own is checked on up to {MAX_NUMBERS:,} numbers, and the "
                f"tables of {algorithm.name} hold {self.runner.cells:,}"
            )
        self._try_every_step()

    @cached_property
    def dynamics(self) -> Dynamics:
        return dynamics_of(self.setup)

    def pairing(self) -> Pairing:
        setup = self.setup
        problem = weights_problem(setup, lambda: self.dynamics)
        return Pairing(
            self._after,
            problem._replace(solve=lambda: self._solve(problem.solve)),
            self._theorem(),
            self._rounding,
            Weights(setup) if setup.linear else Values(setup),
            check=self._check,
            dynamics=lambda: self.dynamics,
        )

    def _solve(self, of_weights: Callable[[], Solution]) -> Solution:
        found = self.dynamics
        if self.estimates not in ("v", "q", "q-star") or found.stable is False:
            return of_weights() if found.weights else replace(of_weights(), what=NO_LIMIT)
        named = named_problem(self.setup, self.estimates).solve()
        confirmed = found.fit is not None and found.fit.holds
        if found.weights and not found.mismatch:  # The certificate is of these weights.
            return replace(of_weights(), title=named.title) if confirmed else of_weights()
        if confirmed:
            return named
        return replace(named, title=f"{named.title}, as named but not confirmed")

    def _try_every_step(self) -> None:
        """In Python an index outside a table is an error, where compiled it would be a crash."""
        setup, runner, random = self.setup, self.runner, Random(0)
        stack = np.array([random.random() for _ in range(runner.cells)]).reshape(-1, setup.size, 1)
        first, constants = stack.copy(), setup.constants(np.float64)
        table = [[Fraction(0)]] * len(setup.rows)
        exploring = setup if setup.epsilon is None else replace(setup, epsilon=Fraction(1))
        for entry in range(len(setup.rows)):
            for _, draw in draws(exploring, table, entry):
                step = as_step(runner.learner, draw)
                reward = 1 if isinstance(step.reward, rewards.Continuous) else step.reward
                floats = np.array([reward, step.discount, step.ratio], float)
                step = step._replace(reward=floats[0], discount=floats[1], ratio=floats[2])
                with np.errstate(all="ignore"):
                    returned = setup.rule(stack[0], [step], constants, 0.5, *stack[1:])
                if returned is not None:
                    raise InputError(f"{setup.algorithm.name} must change U, and return nothing")
                stack[:] = first

    def _check(self, engine: Engine, seed: int) -> Part:
        engine.drive  # noqa: B018  It explains an update that cannot be compiled.
        fit = self.dynamics.fit
        if fit is None:
            return passed("It runs on every step of the model, and names nothing to be held to.")
        return {True: passed, False: failed, None: not_applicable}[fit.holds](fit.reason)

    def _step(self, t: Transition) -> Step:
        rows = t.choices or self.setup.dynamics.pairs(0)
        following = t.next
        if following is None:  # The number of the next state, where no action is drawn.
            following = self.setup.dynamics.offsets.index(rows[0])
        places = t.entry, following, rows[0], rows[-1] + 1
        return Step(*places, t.reward, t.discount, t.ratio, t.pick, not t.choices, 0)

    def _cells(self, stack: Stack) -> list[Any]:
        return [table[row][0] for table in stack for row in range(self.setup.size)]

    def _after(self, stack: Stack, path: Path, alpha: Any) -> dict[Place, Row]:
        (t,), before = path, self._cells(stack)
        step, counts = self._step(t), [Fraction(t.k), Fraction(t.n)]
        try:
            after = self.runner.after(before, [step], alpha, counts)
        except TypeError:  # A function such as np.sqrt takes no fractions.
            before = list(map(float, before))
            after = self.runner.after(before, [step], float(alpha), list(map(float, counts)))
        written = (cell for cell, new in enumerate(after) if new is not before[cell])
        return {divmod(cell, self.setup.size): [after[cell]] for cell in written}

    def _rounding(self, stack: Stack, path: Path) -> float:
        (t,), ledger = path, Ledger()
        number, step = np.frompyfunc(ledger.number, 1, 1), self._step(t)
        step = step._replace(
            reward=number(t.reward), discount=number(t.discount), ratio=number(t.ratio)
        )
        constants: Constants = self.runner.learner.constants
        names = "policy", "epsilon", "parameters", "lam", "ratio"
        rounded = {name: number(getattr(constants, name)) for name in names}
        cells = list(map(ledger.number, self._cells(stack)))
        try:
            self.runner.after(cells, [step], number(1), [number(t.k), number(t.n)], **rounded)
        except (ArithmeticError, ValueError):
            return inf
        return ledger.largest + UNDERFLOW

    def _theorem(self) -> Theorem:
        setup = self.setup
        theorem = linear_theorem(setup, lambda: self.dynamics)
        hypotheses = {n: h for n, h in theorem.hypotheses.items() if n != "the trace is bounded"}
        hypotheses["each update adds α times an affine function of the weights"] = self._affine

        def gaps(situation: Situation) -> Iterator[str]:
            yield from theorem.gaps(situation)
            if "n" in situation.setup.step_size.variables and not setup.counts_all:
                yield "That theorem needs one step size for all entries: write it in k, not n."

        return replace(theorem, hypotheses=hypotheses, gaps=gaps)

    def _affine(self, situation: Situation) -> Verdict:
        if self.dynamics.update is None:
            return Verdict(None, "Its mean update is not known.")
        if self.dynamics.plain:
            return Verdict(True, "So it does on unknowns, at every step of the model.")
        return Verdict(False, "It also keeps a trace, or has terms in α².")
