"""`tdcheck solve`."""

from typing import Annotated, Any

from typer import Option, echo

from tdcheck.reports import progress
from tdcheck.reports.cli import options

SYMBOLS = ("gamma", "γ")
DISCOUNT = "γ, such as 0.95 or 19/20; gamma for a closed form."
WHAT = (
    "v, q, q-star, q-consistent, q-epsilon-greedy, no-loop, clipped, variance, categorical, "
    "quantile or linear."
)


@options.taking(
    *(*options.MODEL, "atoms", "support", "n_step", "epsilon", "bound"),
    *("features", "lam", "behaviour", "source", "initial"),
    discount=DISCOUNT,
    initial="The first weights, which matter if the features are dependent.",
)
def command(
    model: options.ModelName,
    what: Annotated[str, Option("--for", metavar="WHAT", help=WHAT)] = "v",
    *,
    enclose: Annotated[
        bool, Option("--enclose", help="Certified intervals, for large models.")
    ] = False,
    full: Annotated[bool, Option("--full", help="Print every digit.")] = False,
    as_json: options.AsJson = False,
    **given: Any,
) -> None:
    """Solve a model exactly for one of its fixed points."""
    import json

    from tdcheck.reports.terminal.solutions import lines
    from tdcheck.theory.errors import InputError
    from tdcheck.theory.problems import problem_named
    from tdcheck.theory.solving import in_gamma, solve

    if symbolic := given["discount"] in SYMBOLS:
        if given["policy"] == "optimal":
            raise InputError("the optimal policy depends on the discount; give it a number")
        given["discount"] = "1/2"  # Any number lets the model load; the symbol replaces it.
    loaded = options.model_for(what, model, given)
    can_enclose = problem_named(what).enclose and not (enclose or symbolic)
    progress.report(0, "solving exactly; --enclose is quicker" if can_enclose else "solving")
    solution = solve(in_gamma(loaded) if symbolic else loaded, what, enclose=enclose, **given)
    for notice in solution.notices[len(loaded.notices) :]:
        echo(f"tdcheck: {notice}", err=True)
    progress.report(0, "writing the answer")
    print(json.dumps(solution.to_json()) if as_json else "\n".join(lines(solution, full=full)))
