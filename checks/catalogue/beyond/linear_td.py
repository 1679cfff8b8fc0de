"""Linear TD(λ): stable on-policy, with a bounded error, and neither off-policy."""

from fractions import Fraction as F

from tdcheck.checks import Comparison, Findings, Trial, all_of, at_most, claim, equal
from tdcheck.checks.catalogue.shared.assumptions import DISCOUNTED, FINITE_VARIANCE
from tdcheck.checks.catalogue.shared.linear import (
    ERGODIC,
    ON_POLICY,
    bairds_case,
    ergodic_models,
    follows_the_formulas,
    is_positive_definite,
    is_stable,
    linear_run,
    mean_of_code,
    some_features,
)
from tdcheck.checks.catalogue.shared.models import HALF, surely
from tdcheck.checks.counterexamples.comparisons import written
from tdcheck.checks.strategies import Rows, cases, rationals
from tdcheck.theory import Model, load, solve
from tdcheck.theory.dynamics import MeanUpdate, fixed_point, linear_setup, threshold
from tdcheck.theory.exact import matrices
from tdcheck.theory.model import Outcome, Policy, chain_of, model_of

SOURCE = "Tsitsiklis and Van Roy (1997), IEEE TAC 42(5): the abstract, and the rest second-hand"
SETTLES = "From almost any start the mean weights then diverge, for any steps with Σα = ∞."


def on_policy_is_stable(model: Model, features: Rows, lam: F) -> Comparison:
    update = mean_of_code(model, "td-lambda", features, lam=lam)
    stated = follows_the_formulas(model, "td-lambda", features, lam=lam)
    return all_of([stated, is_stable(update), is_positive_definite(update)])


@claim(
    "linear-td",
    "On-policy linear TD(λ) converges",
    source=SOURCE,
    assumptions=[
        *(ON_POLICY, ERGODIC, DISCOUNTED, FINITE_VARIANCE),
        "steps depend on time alone, do not rise, and meet Robbins–Monro",
    ],
    uses=["thm-6.10"],
    idea="A step of the chain does not lengthen a vector in the norm of its stationary law, so "
    "the discount makes A positive definite. That the noise dies out is cited, and simulated.",
)
def linear_td(trial: Trial) -> Findings:
    r"""Along the policy's own trajectory, linear TD($\lambda$) moves by $\alpha(b - Aw)$ on
    average, with $A$ positive definite on the span of the features. So it is stable, and converges
    with probability 1 to the solution of $Aw = b$."""
    generated = cases(model=ergodic_models(), features=some_features, lam=rationals(0, 1))
    yield trial.for_all(on_policy_is_stable, "models, features and λ", generated, share=0.4)
    laws = [[Outcome(F(1, 4), F(1), 0), Outcome(F(3, 4), F(1), 1)], surely(F(-1), 0)]
    chain = chain_of(laws, F(3, 4), name="two states with one feature")
    setup = linear_run(chain, "td-lambda", [[F(1)], [F(2)]], "(k+1)^-0.8", lam=HALF)
    # The fixed points of λ = 0 and λ = 1 are each over twice the resolution away.
    yield trial.converges(setup, steps=2**17, resolution=1 / 4, about=chain.name)


def td_is_stable(model: Model, features: Rows, behaviour: Policy) -> Comparison:
    """Each state is drawn equally often."""
    return is_stable(mean_of_code(model, "td", features, behaviour=behaviour, source="iid"))


def stable_below(name: str, discount: F) -> Comparison:
    first = threshold(linear_setup(load(name)))
    return equal(first, [discount] * 2, ("bounds on the first unstable discount", "its value"))


@claim(
    "linear-td/two-theta",
    "Linear TD under another distribution of states",
    expected="refuted",
    drops=ON_POLICY,
    idea="The estimates are θ and 2θ. The step from the first to the second raises θ, which raises "
    "the target further. Only steps from the second undo it, and they are too rare.",
)
def two_theta(trial: Trial) -> Findings:
    """Linear TD(0) is stable under any distribution of states."""
    model = load("two-theta")
    case = {"model": model, "features": [[F(1)], [F(2)]], "behaviour": model.policy}
    yield trial.example(follows_the_formulas, "the code's A", algorithm="td", **case)
    yield trial.example(stable_below, "A = (5 − 6γ)/2", name="two-theta", discount=F(5, 6))
    yield trial.refute(
        td_is_stable, "two states, drawn equally often, at γ = 9/10", settles=SETTLES, **case
    )


def represents_any_values(features: Rows) -> Comparison:
    rank = matrices.matrix(features).rank()
    return equal(rank, len(features), ("the rank of the features", "the number of states"))


@claim(
    "linear-td/baird",
    "Off-policy linear TD, with features that can represent any values",
    expected="refuted",
    source="Baird's example, second-hand",
    drops=ON_POLICY,
    idea="This is the deadly triad. Importance ratios correct the actions, and not the states. Six "
    "states chase the estimate of the seventh through a weight that all share, and the seventh is "
    "seldom updated.",
)
def baird(trial: Trial) -> Findings:
    r"""Off-policy linear TD(0) is stable if the features can represent $V^\pi$."""
    case = bairds_case()
    yield trial.example(represents_any_values, "Baird's features", features=case["features"])
    yield trial.example(follows_the_formulas, "the code's A", algorithm="td", **case)
    yield trial.example(stable_below, "where it turns", name="baird", discount=F(15, 17))
    yield trial.refute(td_is_stable, "Baird's seven states, at γ = 99/100", settles=SETTLES, **case)


def error_is_bounded(
    model: Model, features: Rows, lam: F, behaviour: Policy | None = None
) -> Comparison:
    """Both sides are squared. D is the law of the states that are updated."""
    d = linear_setup(model, features="tabular", behaviour=behaviour, source="online").shares
    Phi, D = matrices.matrix(features), matrices.diagonal(d)
    V = matrices.column(value for (value,) in solve(model).rows)
    nearest = MeanUpdate(
        matrices.rows_of(Phi.transpose() * D * Phi), matrices.vector_of(Phi.transpose() * D * V)
    )
    weights = fixed_point(mean_of_code(model, "td-lambda", features, lam=lam, behaviour=behaviour))
    errors = (Phi * matrices.column(w) - V for w in (weights, fixed_point(nearest)))
    found, least = (matrices.fraction((e.transpose() * D * e)[0, 0]) for e in errors)
    factor = (1 - model.discount * lam) / (1 - model.discount)
    working = [
        f"The shares of the states are {written(d)}, and V^π = {written(matrices.vector_of(V))}.",
        f"TD's weights are {written(weights)}, and the least squared error is {least}.",
    ]
    return at_most(found, factor**2 * least, ("TD's squared error", "the bound"), working)


@claim(
    "linear-td-bound",
    "Linear TD(λ) comes near the best fit",
    source=SOURCE,
    assumptions=[ON_POLICY, ERGODIC, DISCOUNTED],
    uses=["linear-td"],
    idea="The fixed point is that of a projection after a contraction by γ(1 − λ)/(1 − γλ), both "
    "in the same norm.",
)
def error_bound(trial: Trial) -> Findings:
    r"""In the norm weighted by the stationary law, the error of linear TD($\lambda$)'s fixed point
    is at most $(1 - \gamma\lambda)/(1 - \gamma)$ times the least that the features allow."""
    chains = ergodic_models(actions=1, ending=False)
    generated = cases(model=chains, features=some_features, lam=rationals(0, 1))
    yield trial.for_all(error_is_bounded, "chains, features and λ", generated, share=0.4)


def stable_online(model: Model, features: Rows, behaviour: Policy) -> Comparison:
    return is_stable(mean_of_code(model, "td-lambda", features, lam=0, behaviour=behaviour))


@claim(
    "linear-td-bound/off-policy",
    "The error bound, off-policy",
    expected="refuted",
    source="Kolter (2011), second-hand; the example is ours",
    drops=ON_POLICY,
    idea="As the behaviour nears one under which TD diverges, A nears 0 and b does not. So the "
    "fixed point runs off, while it is still stable.",
)
def off_policy_bound(trial: Trial) -> Findings:
    """The same bound holds for off-policy TD wherever it is stable, in the behaviour's norm."""
    laws = [[surely(F(0), 0), surely(reward, 1)] for reward in (F(1), F(0))]
    model = model_of(laws, F(9, 10), policy=[F(0), F(1)] * 2, name="two states")
    features, behaviour = [[F(1)], [F(2)]], (F(3, 10), F(7, 10)) * 2
    scope = "two states, of which the behaviour visits the first 3 times in 10"
    yield trial.example(stable_online, scope, model=model, features=features, behaviour=behaviour)
    yield trial.refute(
        error_is_bounded, scope, model=model, features=features, lam=F(0), behaviour=behaviour
    )
