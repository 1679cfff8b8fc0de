"""`tdcheck converge`."""

from functools import partial
from typing import Annotated, Any

from typer import Option

from tdcheck.reports.cli import options
from tdcheck.theory.options import read

ALGORITHMS = (
    "td, monte-carlo, no-loop-td, clipped-td, ctd, categorical-mc, qtd, qtd-sampled, "
    "quantile-regression, sarsa, expected-sarsa, q-learning, double-q, consistent-q, tree-backup, "
    "q-sigma, td-lambda, true-online-td, sarsa-lambda, watkins-q, gtd2, tdc, emphatic-td, "
    "residual-gradient, or FILE.py:RULE. Repeat to compare."
)
STEP_SIZE = "In k (all earlier updates) and n (those of this entry). Repeat to compare."
OPTIONS = (
    *options.MODEL,
    *("source", "steps", "replicas", "behaviour", "exploration", "sigma", "bound"),
    *("truncate", "atoms", "support", "state_action", "initial", "require_error", "trace"),
    *("features", "lam", "ratio", "average"),
    *("confidence", "measure", "episodes", "bound_curve"),
    *("seed", "jobs", "scheduler"),
)
Algorithms = Annotated[list[str], Option(metavar="NAME", help=ALGORITHMS)]
Windows = Annotated[
    list[str] | None,
    Option(metavar="N", help="Steps before bootstrapping. Default: 1. Repeat to compare."),
]


def keywords(given: dict[str, Any], windows: list[str] | None) -> dict[str, Any]:
    """Those of the Python call. Here --epsilon may be an expression, and --n-step repeated."""
    names = {"exploration": "epsilon", "measure": "measures"}
    n_step = [read("n_step", each) for each in windows] if windows else None
    return {names.get(name, name): value for name, value in given.items()} | {"n_step": n_step}


@options.taking(*OPTIONS)
def command(
    model: options.ModelName,
    algorithm: Algorithms = ["td"],  # noqa: B006
    step_size: Annotated[list[str], Option(metavar="EXPR", help=STEP_SIZE)] = ["1/(n+1)^0.6"],  # noqa: B006
    n_step: Windows = None,
    *,
    baseline: options.Baseline = None,
    out: options.Out = options.DEFAULT_OUT,
    as_json: options.AsJson = False,
    **given: Any,
) -> None:
    """Run algorithms on a model, and report whether, where and how fast they converge."""
    from tdcheck.checks.convergence.converge import converge
    from tdcheck.reports.cli.delivery import deliver

    given = keywords(given, n_step) | {"baseline": baseline}
    deliver(partial(converge, model, algorithm, step_size, **given), out, baseline, as_json)
