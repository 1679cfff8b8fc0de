"""`tdcheck modulus`."""

from typing import Annotated, Any

from typer import Option

from tdcheck.reports import progress
from tdcheck.reports.cli import options

WHAT = (
    "v, q, q-star, q-consistent, q-epsilon-greedy, q-sigma, no-loop, clipped, variance, "
    "categorical or quantile."
)


@options.taking(
    *options.MODEL, "atoms", "support", "n_step", "epsilon", "sigma", "behaviour", "bound"
)
def command(
    model: options.ModelName,
    what: Annotated[str, Option("--for", metavar="WHAT", help=WHAT)] = "v",
    *,
    full: Annotated[bool, Option("--full", help="Print every digit and every row.")] = False,
    as_json: options.AsJson = False,
    **given: Any,
) -> None:
    """Bound an operator's contraction modulus on a model, with a witness."""
    import json

    from tdcheck.reports.terminal.moduli import lines
    from tdcheck.theory.contraction import modulus

    loaded = options.model_for(what, model, given)
    progress.report(0, "bounding the modulus")
    found = modulus(loaded, what, **given)
    title = f"Modulus of {what} on {loaded.name}"
    print(json.dumps(found.to_json()) if as_json else "\n".join([title, *lines(found, full=full)]))
