"""QTD converges: the theorem of Rowland et al. (2024)."""

from fractions import Fraction as F

from hypothesis import strategies as st

from tdcheck.checks import Comparison, Findings, Trial, all_of, claim, less
from tdcheck.checks.catalogue.shared.distributional import mean_moves
from tdcheck.checks.catalogue.shared.models import HALF, PAIR
from tdcheck.checks.convergence.settings import setup_for
from tdcheck.checks.strategies import cases, chains
from tdcheck.theory import Model, Normal, Outcome, chain_of
from tdcheck.theory.fixed_points.quantile import quantile_fixed_point


def drift_points_inwards(chain: Model, m: int, gap: F) -> Comparison:
    """Beyond either end of the fixed points, QTD's mean update points back."""
    ends, comparisons = quantile_fixed_point(chain, m), []
    for end, sign in (ends.upper, 1), (ends.lower, -1):
        for moves in mean_moves(chain, [[theta + sign * gap for theta in row] for row in end]):
            outwards = [sign * move for move in moves]
            comparisons.append(less(outwards, 0, ("the drift away from the set", "zero")))
    return all_of(comparisons)


@claim(
    "qtd-convergence",
    "QTD converges to its fixed points",
    source="Rowland et al. (2024), arXiv 2301.04462, Theorem 8 and Appendix C",
    assumptions=[
        r"rewards with a finite mean, and $\gamma < 1$",
        r"for synchronous updates, $\sum_k \alpha_k = \infty$ and $\alpha_k = o(1/\log k)$",
        r"if one is updated at a time, steps $c/(n+1)^\beta$ with $\beta \in (1/2, 1]$, and states "
        "that form an irreducible, aperiodic Markov chain",
    ],
    uses=["eq-6.15", "quantile-contraction"],
    idea="The location that is furthest from the fixed points sees a target that the contraction "
    "has brought nearer, so it drifts back. Only signs are used, so the noise is bounded.",
)
def qtd_converges(trial: Trial) -> Findings:
    r"""The update of Algorithm 6.1 converges with probability 1 to the set of fixed points of
    $\Pi_Q T^\pi$, where $\Pi_Q$ may take any quantile at each level."""
    gaps = st.sampled_from([F(1), F(1, 100), F(5)])
    generated = cases(chain=chains(), m=st.integers(1, 3), gap=gaps)
    yield trial.for_all(drift_points_inwards, "generated chains", generated, share=0.5)
    noisy = chain_of([[Outcome(F(1), Normal(F(1), F(1, 16)), 0)]], HALF, name="a normal loop")
    for chain, source, m, size, steps in [
        (PAIR, "iid", 3, "(n+1)^-0.6", 2**13),
        (PAIR, "online", 2, "2/(n+1)^0.75", 2**13),
        (noisy, "iid", 3, "1/(n+1)^0.5", 2**13),
    ]:
        setup = setup_for(chain, "qtd", size, source=source, atoms=m)
        yield trial.converges(setup, steps=steps, resolution=1 / 4, about=chain.name)
