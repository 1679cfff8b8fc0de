"""`tdcheck modulus`."""

from typing import Annotated, Any

from typer import Option, echo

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
    from tdcheck.theory.errors import InputError
    from tdcheck.theory.models.loading import load
    from tdcheck.theory.problems import problem_named

    of_model = {name: given.pop(name) for name in options.MODEL}
    if problem_named(what).optimising and of_model["policy"] is not None:
        raise InputError(f"--policy does not apply to {what}, which finds its own policy")
    progress.report(0, "reading the model")
    loaded = load(model, **of_model)
    for notice in loaded.notices:
        echo(f"tdcheck: {notice}", err=True)
    progress.report(0, "bounding the modulus")
    found = modulus(loaded, what, **given)
    title = f"Modulus of {what} on {loaded.name}"
    print(json.dumps(found.to_json()) if as_json else "\n".join([title, *lines(found, full=full)]))
