"""The statements to break. Each function states one for a given input, after its hypotheses."""

from fractions import Fraction as F
from typing import Any

from tdcheck.checks.counterexamples.comparisons import Comparison, at_most, equal, written
from tdcheck.checks.exercises import inputs
from tdcheck.checks.exercises.inputs import require
from tdcheck.checks.exercises.rules import td_update
from tdcheck.theory.fixed_points.categorical import categorical_fixed_point
from tdcheck.theory.fixed_points.values import values
from tdcheck.theory.operators import categorical, quantile
from tdcheck.theory.operators.backups import Row, Table, apply
from tdcheck.theory.operators.values import bellman
from tdcheck.theory.schedules.domain import step_range
from tdcheck.theory.schedules.grammar import parse
from tdcheck.theory.schedules.verdicts import sums


def harmful_update(moves: Any, gamma: Any, V: Any, sampled: Any, alpha: Any) -> Comparison:
    """False: "With a step size alpha in (0, 1/10], a TD update never increases the largest error
    of the values V." Give a chain, the list V, and as `sampled` the place in `moves`, from 0, of
    the move that is drawn.
    """
    chain, rows = inputs.chain(moves, gamma), inputs.moves_of(moves)
    before, alpha = [v for (v,) in inputs.table("V", V, chain)], inputs.number("alpha", alpha)
    require(0 < alpha <= F(1, 10), "alpha must lie in (0, 1/10]")
    is_a_move = type(sampled) is int and 0 <= sampled < len(rows)
    require(is_a_move, f"sampled must be a whole number from 0 to {len(rows) - 1}")
    (x, move), truth = rows[sampled], values(chain)
    after = td_update(before, x, move.reward, move.next, chain.discount, alpha)
    new, old = (max(abs(u - v) for u, v in zip(U, truth, strict=True)) for U in (after, before))
    working = [f"V^π = {written(truth)}, and the update takes V to {written(after)}"]
    return at_most(new, old, ("the error after", "the error before"), working)


def _mean(law: Any) -> F:
    return F(sum(z * p for z, p in law))


def _variance(law: list[tuple[F, F]]) -> F:
    return _mean((z * z, p) for z, p in law) - _mean(law) ** 2


def changed_variance(atoms: Any, law: Any) -> Comparison:
    """False: "If a law lies between the first and the last of some evenly spaced atoms, its
    categorical projection has the same variance." Give the atoms and the law.
    """
    atoms, law = inputs.rising(atoms), inputs.particles("law", law)
    inside = all(atoms[0] <= z <= atoms[-1] for z, _ in law)
    require(inside, "the law must lie between the first atom and the last")
    p = categorical.project(law, atoms)
    projected, working = list(zip(atoms, p, strict=True)), [f"the projection is {written(p)}"]
    names = "the variance after", "the variance before"
    return equal(_variance(projected), _variance(law), names, working)


def early_projection(first: Any, second: Any, m: Any) -> Comparison:
    """False: "To project an even mixture of two laws on m quantiles, one may as well project each
    law first, then mix, and project again." Give the two laws and m. Where a level has several
    quantiles, the projection takes the least.
    """
    laws = inputs.particles("first", first), inputs.particles("second", second)
    few = type(m) is int and 1 <= m <= inputs.MAX_ITEMS
    require(few, f"m must be a whole number from 1 to {inputs.MAX_ITEMS}")
    parts = [quantile.project(law, m) for law in laws]
    early = quantile.project([(z, F(1, 2 * m)) for part in parts for z in part], m)
    late = quantile.project([(z, p / 2) for law in laws for z, p in law], m)
    working = [f"the two laws project to {written(parts[0])} and {written(parts[1])}"]
    return equal(early, late, ("the result of projecting first", "that of mixing first"), working)


def slow_steps(step_size: Any) -> Comparison:
    """False: "If steps in [0, 1] have an infinite sum, and their cubes a finite one, then they
    meet the Robbins-Monro conditions." Give a formula in k = 0, 1, 2, ... as text, such as
    "1/(k+1)^2".
    """
    require(isinstance(step_size, str), 'step_size must be text, such as "1/(k+1)^2"')
    steps = parse(step_size)
    for verdict in step_range(steps):
        require(verdict.holds, f"the steps must be shown to lie in [0, 1]. {verdict.reason}")
    found, cubes = sums(steps), sums(parse(f"({step_size})^3"))
    decided = None not in (found.finite, found.squares_finite, cubes.finite)
    require(decided, "tdcheck cannot decide the sums of these steps; give a simpler formula")
    require(not found.finite, f"the steps must have an infinite sum. {found.reason}")
    require(cubes.finite, "the cubes of the steps must have a finite sum, and these do not")
    squares = "finite" if found.squares_finite else "infinite"
    return equal(squares, "finite", ("Σα²", "the sum that the conditions need"), [found.reason])


def _squared_distance(U: Table, V: Table) -> F:
    return F(sum((u - v) ** 2 for (u,), (v,) in zip(U, V, strict=True)))


def euclidean_growth(moves: Any, gamma: Any, U: Any, V: Any) -> Comparison:
    """False: "The Bellman operator never increases the Euclidean distance between two lists of
    values, so the proof that TD converges could use that distance." Give a chain, U and V.
    """
    chain = inputs.chain(moves, gamma)
    tables = inputs.table("U", U, chain), inputs.table("V", V, chain)
    images = [apply(bellman, chain, table) for table in tables]
    first, second = (written([value for (value,) in image]) for image in images)
    names = "the squared distance after", "the squared distance before"
    working = [f"the operator takes U to {first}, and V to {second}"]
    return at_most(_squared_distance(*images), _squared_distance(*tables), names, working)


def biased_limit(moves: Any, gamma: Any, atoms: Any) -> Comparison:
    """False: "If 0 and every reward lie between the first and the last of some evenly spaced atoms,
    then in each state the limit of CTD has the true value as its mean." Give a chain and the atoms.
    """
    chain, atoms = inputs.chain(moves, gamma), inputs.rising(atoms)
    rewards: Row = [0, *(move.reward for law in chain.outcomes for move in law)]
    inside = all(atoms[0] <= reward <= atoms[-1] for reward in rewards)
    require(inside, "0 and every reward must lie between the first atom and the last")
    limit = categorical_fixed_point(chain, atoms)
    means = [_mean(zip(atoms, row, strict=True)) for row in limit]
    working = [f"state by state, CTD's limit has the probabilities {written(limit)}"]
    return equal(means, values(chain), ("the mean of the limit", "V^π"), working)
