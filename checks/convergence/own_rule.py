"""The pairing of a user's rule, and its check: at every entry, the mean target is the operator."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from random import Random

import numpy as np

from tdcheck.algorithms.compiled.compilation import compiled
from tdcheck.algorithms.compiled.driver import STEP
from tdcheck.algorithms.compiled.learner import Engine
from tdcheck.algorithms.setups import Setup
from tdcheck.algorithms.steps import Array, Step
from tdcheck.checks.convergence.own_update import OwnWholeUpdate
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.counterexamples.witnesses import decode
from tdcheck.checks.own_rules import OwnAlgorithm, Targets, column_sums
from tdcheck.checks.own_updates import OwnUpdate
from tdcheck.checks.pairings.coverage import place_name, row_names
from tdcheck.checks.pairings.pairing import Pairing, PosedProblem, Situation, for_rule, posed
from tdcheck.checks.pairings.representations import Values
from tdcheck.checks.pairings.shipped import PAIRINGS
from tdcheck.checks.pairings.theorems import keeps_visiting, rounded, rule_agrees, template
from tdcheck.checks.proofs.on_model import (
    RuleProof,
    Suspect,
    prove_on_model,
    proved_contraction,
    reward_obstacle,
)
from tdcheck.checks.proofs.rules import prove_rule
from tdcheck.checks.results.records import Evidence, Part, failed, passed
from tdcheck.checks.windows import as_step, as_transition, draws
from tdcheck.theory import rewards
from tdcheck.theory.affine_forms import is_affine
from tdcheck.theory.errors import InputError, ModelError
from tdcheck.theory.fixed_points.own_operators import fixed_point
from tdcheck.theory.moduli.own_operators import estimate_modulus
from tdcheck.theory.moduli.weighted_norms import Contraction
from tdcheck.theory.operators.backups import Row, Table, Transition, transitions
from tdcheck.theory.schedules.domain import Verdict
from tdcheck.theory.solutions import Solution

GRID = 2**30
"""The numbers of a generic table are multiples of 1/GRID, so that floats hold them exactly."""


def pairing_of(setup: Setup) -> Pairing:
    if isinstance(setup.algorithm, OwnAlgorithm):
        return OwnRule(setup).pairing(setup.algorithm)
    if isinstance(setup.algorithm, OwnUpdate):
        return OwnWholeUpdate(setup, setup.algorithm).pairing()
    return PAIRINGS[setup.algorithm.name](setup)


class OwnRule:
    """It need only match its operator on average, so it is its own formula."""

    def __init__(self, setup: Setup) -> None:
        self.given = setup
        if not setup.dynamics.is_discrete:
            setup = _with_mean_rewards(setup)
        self.setup, self.targets = setup, Targets(setup)

    @cached_property
    def proof(self) -> RuleProof:
        return prove_on_model(self.setup)

    def pairing(self, algorithm: OwnAlgorithm) -> Pairing:
        setup = self.given
        if isinstance(algorithm.operator, str):
            problem = posed(setup, algorithm.operator)
        else:
            problem = PosedProblem(self._solve, self._contracts, inexact="uncertified")
        theorem = template(unbiased=self._unbiased, noise=self._noise, visiting=_visits_everything)
        checks = {"affine": self._is_affine(), "check": self._check, "recheck": self._recheck}
        return for_rule(Values(setup), self.targets.formula, problem, theorem, **checks)

    def _check(self, engine: Engine, seed: int) -> Part:
        """Fractions go first: there an index outside the table is an error, and not a crash."""
        setup, targets, random = self.setup, self.targets, Random(seed)
        leftovers, *table = (_generic_row(random, setup.width) for _ in range(1 + len(setup.rows)))
        problem = (
            _bias(targets, table, leftovers, "on a generic table")
            or _bias_in_proof(targets, self.proof.suspect)
            or _compiled_difference(engine, targets, table, leftovers)
            or _bias_on_other_models(setup)
        )
        if problem:
            return failed(problem)
        every = f"at each of the {len(table):,} entries, the mean target is the operator's"
        if obstacle := self.proof.obstacle:
            return passed(f"On the tables that were tried, {every}. No proof: {obstacle}.")
        return passed(f"Proved: on this model, for all tables and {every}.")

    def _recheck(self, found: Part, tables: Mapping[str, Array]) -> Part:
        """A rule without a proof is tried where it matters most too: on the tables of the run."""
        if found.status == "failed" or not self.proof.obstacle:
            return found
        for where, floats in tables.items():
            # A run that diverges leaves the range of floats, or that of a rule's exp and log.
            with suppress(OverflowError, ValueError):
                table = [list(map(Fraction, row)) for row in floats.tolist()]
                if problem := _bias(self.targets, table, [Fraction(0)] * self.setup.width, where):
                    return failed(problem)
        return found

    def _is_affine(self) -> bool:
        setup, algorithm, formula = self.setup, self.setup.algorithm, self.targets.formula

        def every_way(U: Table, t: Transition) -> Row:
            actions = t.choices if algorithm.looks_ahead and t.choices else [t.next]
            picks = range(setup.width if algorithm.picks else 1)
            return column_sums(
                formula(U, [t._replace(next=a, pick=j)]) for a in actions for j in picks
            )

        try:
            return is_affine(every_way, setup.dynamics, setup.width)
        except InputError:
            return False  # It computes in floats.

    def _unbiased(self, situation: Situation) -> Verdict:
        """It may be right on the tables that were tried, and on few others."""
        if situation.rule.status == "passed" and self.proof.obstacle:
            return Verdict(None, f"No proof for all tables on this model: {self.proof.obstacle}.")
        return rule_agrees(situation)

    def _noise(self, situation: Situation) -> Verdict:
        if self.proof.obstacle or not self.proof.piecewise_affine:
            obstacle = self.proof.obstacle or "its target is not affine on each of its paths"
            return Verdict(None, f"No proof: {obstacle}.")
        reason = "There are finitely many paths through the rule, and on each the target is affine."
        return Verdict(True, reason)

    def _solve(self) -> Solution:
        model, title = self.setup.dynamics, "Fixed point of the operator"
        rows, exact = fixed_point(self.targets.backup, model, self.setup.width)
        return Solution("own", title, model.name, {}, model.pair_names, rows, exact=exact)

    def _contracts(self) -> Verdict:
        backup, model, width = self.targets.backup, self.setup.dynamics, self.setup.width
        try:
            affine = is_affine(backup, model, width)
            if not affine and (shown := proved_contraction(self.setup, backup, jointly=False)):
                return _contraction(shown)
            found = estimate_modulus(backup, model, width)
        except InputError as error:
            return Verdict(None, f"The modulus is not known: {error}.")
        bound = "is at least" if found.upper is None else "is"
        reason = f"In the sup norm the modulus {bound} {rounded(found.lower, 6)}: {found.reason}."
        if found.contracts:
            return Verdict(True, reason)
        # Undiscounted, a modulus of 1 leaves room for a contraction in a weighted norm.
        undecided = found.lower < 1 or found.lower == 1 == model.discount
        if (undecided or affine) and (
            shown := proved_contraction(self.setup, backup, jointly=True)
        ):
            return _contraction(shown)
        return Verdict(None if undecided else False, reason)


def _contraction(shown: Contraction) -> Verdict:
    norm = "a weighted sup norm" if shown.weighted else "the sup norm"
    how = f"has a modulus of at most {rounded(shown.modulus, 6)} in {norm}"
    if shown.damping == 1:
        return Verdict(True, f"By its slopes on every path, the operator {how}.")
    return Verdict(
        True,
        f"A step α towards 𝒪U is a step α/θ towards (1 − θ)U + θ𝒪U, and Robbins–Monro steps fall "
        f"below θ for good. With θ = {rounded(shown.damping)}, that operator {how}.",
    )


def _with_mean_rewards(setup: Setup) -> Setup:
    """Code that is affine in the reward has the same mean where each reward is its mean."""
    if obstacle := reward_obstacle(setup):
        raise ModelError(
            f"the mean of {setup.algorithm.name}'s target cannot be worked out over continuous "
            f"rewards, as {obstacle}; use a model whose rewards are numbers"
        )
    laws = tuple(
        tuple(o._replace(reward=rewards.mean(o.reward)) for o in law)
        for law in setup.model.outcomes
    )
    return replace(setup, model=replace(setup.model, outcomes=laws))


def _visits_everything(situation: Situation) -> Verdict:
    verdict = keeps_visiting(situation)
    if verdict.holds and len(situation.reach.rows) < len(set(situation.setup.rows)):
        return Verdict(False, "Some entries are never visited, and the rule may read them.")
    return verdict


def _generic_row(random: Random, width: int) -> Row:
    return [Fraction(random.randint(-6 * GRID, 6 * GRID), GRID) for _ in range(width)]


def _bias(targets: Targets, table: Table, leftovers: Row, where: str) -> str:
    problems = (_bias_at(targets, table, leftovers, e, where) for e in range(len(table)))
    return next(filter(None, problems), "")


def _bias_at(targets: Targets, table: Table, leftovers: Row, entry: int, where: str) -> str:
    """Exactly; or, where the rule or the backup computes in floats, beyond their rounding."""
    setup = targets.setup
    mean, expected = targets.means(table, leftovers, entry)
    error = 0.0
    if any(isinstance(value, float) for value in (*mean, *expected)):
        path = [t for _, t in transitions(setup.dynamics, entry)]
        # Functions such as log(exp(x)) round by a share of 1, however small x is.
        error = Values(setup).rounding([table], [*path, path[0]._replace(reward=1)])
    for column, (found, right) in enumerate(zip(mean, expected, strict=True)):
        if not abs(found - right) <= error:
            place = place_name(setup, (0, entry), column)
            hint = ""
            cleared = targets.means(table, [Fraction(0)] * setup.width, entry)[0][column]
            if abs(cleared - found) > error:
                hint = " It depends on what the last update left in the target or the spare rows."
            return (
                f"At {place}, {where}, the rule's mean target is {_brief(found)}, "
                f"where its operator has {_brief(right)}.{hint}"
            )
    return ""


def _bias_in_proof(targets: Targets, suspect: Suspect | None) -> str:
    """The proof's counterexample counts once it fails on fractions."""
    if suspect is None:
        return ""
    entry, rows, leftovers = suspect
    names, zeros = row_names(targets.setup), [Fraction(0)] * targets.setup.width
    table = [rows.get(row, zeros) for row in range(len(names))]
    shown = [f"{written(row)} at {names[i]!r}" for i, row in rows.items() if any(row)]
    held = f"{', '.join(shown)}, and 0 elsewhere" if shown else "0"
    with suppress(ArithmeticError):  # Compiled code divides by zero without an error.
        return _bias_at(targets, table, leftovers, entry, f"on the table that holds {held}")
    return ""


def _compiled_difference(engine: Engine, targets: Targets, table: Table, leftovers: Row) -> str:
    """Proofs speak of the Python function. Compiled, its whole numbers are unsigned and finite."""
    setup = targets.setup
    engine.drive  # noqa: B018  It explains a rule that cannot be compiled.
    U, target = np.array(table, float), np.zeros(setup.width)
    constants = engine.constants._replace(scratch=target.copy(), tally=target.astype(np.int64))
    rule = None
    for entry in range(len(table)):
        for _, draw in draws(setup, table, entry):
            step = as_step(targets.learner, draw)
            window = (Step(*np.array(tuple(step), STEP)[()]),)
            arguments = U, window, constants, target
            rule = rule or compiled(getattr(setup.rule, "py_func", setup.rule), arguments)
            target[:] = constants.scratch[:] = leftovers
            rule(*arguments)
            exact = np.array(targets.of(table, leftovers, step), float)
            error = Values(setup).rounding([table], [as_transition(setup, draw)])
            for column in np.flatnonzero(~(np.abs(target - exact) <= error)).tolist():
                return (
                    f"At {place_name(setup, (0, entry), column)}, on a generic table, the "
                    f"compiled rule's target is {target[column]:.12g}, and on fractions "
                    f"{exact[column]:.12g}. Compiled, the numbers of rows are unsigned, and all "
                    "else is rounded."
                )
    return ""


def _bias_on_other_models(setup: Setup) -> str:
    """A named operator means the same on every model. A backup may be meant for this one alone."""
    if callable(getattr(setup.algorithm, "operator", None)):
        return ""
    proof = prove_rule(
        setup.algorithm,
        parameters=setup.parameters,
        actions=map(len, setup.dynamics.actions),
        epsilon=setup.epsilon,
        off_policy=setup.behaviour is not None,
    )
    return _refutation(proof) if proof.witness else ""


def _brief(number: Fraction | float) -> str:
    return str(number) if len(str(number)) < 20 else f"{float(number):.16g}"


def _refutation(proof: Evidence) -> str:
    assert proof.witness is not None
    inputs = {name: decode(data) for name, data in proof.witness.inputs.items()}
    if any(leftovers := inputs.pop("leftovers")):
        inputs["left in the target by the last update"] = leftovers
    if scene := inputs.pop("scene", None):
        state, successor = scene["visited"]
        end = "the end" if successor is None else f"state {successor}"
        start = f"state {state}"
        if scene["actions"] > 1:
            start += f" by action {scene['taken'][0]} of {scene['actions']}"
        inputs = {"a step": f"from {start} to {end}", **inputs}
        inputs |= {name: value for name, value in inputs.pop("settings").items() if value}
    given = "; ".join(f"{name} {written(value)}" for name, value in inputs.items())
    return (
        f"The rule's mean target is {written(proof.witness.left)} where its backup is "
        f"{written(proof.witness.right)}, on these fractions: {given}."
    )
