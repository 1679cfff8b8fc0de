"""Three ways to be stable off-policy: gradient TD, emphasis, and the residual gradient."""

from fractions import Fraction as F

from hypothesis import strategies as st

from tdcheck.checks import Comparison, Findings, Trial, all_of, claim, equal
from tdcheck.checks.catalogue.shared.assumptions import DISCOUNTED
from tdcheck.checks.catalogue.shared.cases import covering_policy
from tdcheck.checks.catalogue.shared.linear import (
    COVERING,
    ERGODIC,
    bairds_case,
    ergodic_models,
    follows_the_formulas,
    is_positive_definite,
    is_stable,
    mean_of_code,
    some_features,
)
from tdcheck.checks.catalogue.shared.models import HALF, surely
from tdcheck.checks.strategies import Case, Rows, cases, models, rationals
from tdcheck.theory import Model, Outcome, chain_of, load, solve
from tdcheck.theory.dynamics import fixed_point, stability
from tdcheck.theory.exact import matrices
from tdcheck.theory.model import Policy

NONSINGULAR = "TD's $A$ is nonsingular on the span of the features"


def gradient_methods_agree(model: Model, features: Rows, behaviour: Policy, ratio: F) -> Comparison:
    """Their second weights are 0 at the fixed point. Where A is singular, GTD2 is not stable."""
    td = mean_of_code(model, "td", features, behaviour=behaviour)
    gtd2, tdc = (
        mean_of_code(model, name, features, behaviour=behaviour, ratio=ratio)
        for name in ("gtd2", "tdc")
    )
    if td.span().restricted(matrices.matrix(td.A)).det() == 0:
        return equal(stability(gtd2).stable, False, ("whether GTD2 is stable", "no"))
    point = [*fixed_point(td), *[0] * len(td.b)]
    return all_of(
        [
            *(
                follows_the_formulas(model, name, features, behaviour=behaviour, ratio=ratio)
                for name in ("gtd2", "tdc")
            ),
            is_stable(gtd2),
            equal(fixed_point(gtd2), point, ("GTD2's fixed point", "TD's, and zeros")),
            equal(fixed_point(tdc), point, ("TDC's fixed point", "TD's, and zeros")),
        ]
    )


@claim(
    "gradient-td",
    "GTD2 is stable off-policy",
    source="Sutton et al. (2009), second-hand",
    assumptions=[NONSINGULAR, COVERING, "for stability, the method is GTD2"],
    uses=["linear-td"],
    idea="GTD2's two sets of weights turn about each other, which keeps their length, while the "
    "second set is damped. If A is nonsingular, no motion can avoid the second set.",
)
def gradient_td(trial: Trial) -> Findings:
    """Under any behaviour and for any ratio of its two step sizes, the mean update of GTD2 is
    stable. GTD2 and TDC both have the fixed point of TD."""
    ratios = st.sampled_from([F(1), F(1, 100), F(10)])
    generated = cases(
        model=models(actions=2, outcomes=2),
        features=some_features,
        behaviour=covering_policy,
        ratio=ratios,
    )
    scope = "models, features, behaviours and ratios"
    yield trial.for_all(gradient_methods_agree, scope, generated, share=0.4)
    yield trial.example(gradient_methods_agree, "Baird's example", **bairds_case(), ratio=F(1))


def stable_at_ratio(model: Model, features: Rows, algorithm: str, ratio: F) -> Comparison:
    return is_stable(mean_of_code(model, algorithm, features, ratio=ratio))


@claim(
    "gradient-td/any-ratio",
    "TDC with a slow second step",
    expected="refuted",
    drops="for stability, the method is GTD2",
    idea="TDC is TD with a correction from the second weights. If these learn too slowly, TD's own "
    "divergence outruns the correction: here the trace of the whole matrix is −1/5 + 5η/2.",
)
def any_ratio(trial: Trial) -> Findings:
    """The mean update of TDC is stable for every ratio of its step sizes."""
    case: Case = {"model": load("two-theta"), "features": [[F(1)], [F(2)]]}
    for name, ratio in ("tdc", F(1)), ("gtd2", F(1, 20)):
        scope = f"{name} on two-theta, with the ratio {ratio}"
        yield trial.example(stable_at_ratio, scope, algorithm=name, ratio=ratio, **case)
    scope = "tdc on two-theta, with the ratio 1/20"
    yield trial.refute(stable_at_ratio, scope, algorithm="tdc", ratio=F(1, 20), **case)


def emphasis_is_positive(model: Model, features: Rows, behaviour: Policy, lam: F) -> Comparison:
    update = mean_of_code(model, "emphatic-td", features, behaviour=behaviour, lam=lam)
    stated = follows_the_formulas(model, "emphatic-td", features, behaviour=behaviour, lam=lam)
    return all_of([stated, is_positive_definite(update)])


@claim(
    "emphatic-td",
    "Emphatic TD is stable off-policy",
    source="Sutton, Mahmood and White, arXiv 1503.04269: the abstract, and the rest second-hand",
    assumptions=[ERGODIC, COVERING, DISCOUNTED, "every state has the interest 1"],
    uses=["linear-td"],
    idea="A state is weighted by how much the policy would bootstrap from it, after any state that "
    "the behaviour visits. This is about the mean: the weights may have infinite variance.",
)
def emphatic_td(trial: Trial) -> Findings:
    r"""Under any behaviour, the $A$ of emphatic TD($\lambda$) is positive definite on the span of
    the features."""
    generated = cases(
        model=ergodic_models(),
        features=some_features,
        behaviour=covering_policy,
        lam=rationals(0, 1),
    )
    scope = "models, features, behaviours and λ"
    yield trial.for_all(emphasis_is_positive, scope, generated, share=0.4)
    yield trial.example(emphasis_is_positive, "Baird's example", **bairds_case(), lam=F(0))


def table_for(chain: Model) -> Rows:
    return [[F(x == y) for y in chain.states] for x in chain.states]


def finds_the_values(chain: Model, algorithm: str) -> Comparison:
    update = mean_of_code(chain, algorithm, table_for(chain))
    values = [value for (value,) in solve(chain).rows]
    found = equal(fixed_point(update), values, ("the fixed point", "V^π"))
    return all_of([is_stable(update), found])


@claim(
    "residual-gradient/true-values",
    "Descending the squared TD error",
    expected="refuted",
    idea="The squared TD error includes the variance of the next estimate. So the gradient draws "
    "the successors of a state together, though their values differ.",
)
def residual_gradient(trial: Trial) -> Findings:
    r"""With a table, descending the squared TD error of single transitions finds $V^\pi$."""
    ends = [surely(F(1), None), surely(F(0), None)]
    fork = chain_of([[Outcome(HALF, F(0), 1), Outcome(HALF, F(0), 2)], *ends], F(1), name="a fork")
    line = chain_of([surely(F(0), 1), *ends], F(1), name="a line")
    yield trial.example(finds_the_values, "TD, on a fork", chain=fork, algorithm="td")
    scope = "the residual gradient, where each state has one successor"
    yield trial.example(finds_the_values, scope, chain=line, algorithm="residual-gradient")
    scope = "the code's A and b, on the fork"
    case = {"model": fork, "algorithm": "residual-gradient", "features": table_for(fork)}
    yield trial.example(follows_the_formulas, scope, **case)
    scope = "the residual gradient, on a fork to the rewards 1 and 0"
    yield trial.refute(finds_the_values, scope, chain=fork, algorithm="residual-gradient")
