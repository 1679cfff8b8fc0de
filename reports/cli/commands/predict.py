"""`tdcheck predict`."""

from functools import partial
from typing import Annotated, Any

from typer import Option

from tdcheck.reports.cli import options
from tdcheck.reports.cli.commands.converge import OPTIONS, STEP_SIZE, Algorithms, Windows, keywords

UNUSED = "replicas", "jobs", "scheduler", "trace", "measure", "episodes"
"""Taken, so that a command line of `converge` can be reused."""
HELPS = dict.fromkeys(UNUSED, "For a simulation; no effect here.") | {
    "require_error": "Refused: use --error, or converge.",
    "confidence": "The quantile of the error that is called high. Default: 0.95.",
}


@options.taking(*OPTIONS, "error", "tune", **HELPS)
def command(
    model: options.ModelName,
    algorithm: Algorithms = ["td"],  # noqa: B006
    step_size: Annotated[list[str] | None, Option(metavar="EXPR", help=STEP_SIZE)] = None,
    n_step: Windows = None,
    *,
    out: options.Out = options.DEFAULT_OUT,
    as_json: options.AsJson = False,
    **given: Any,
) -> None:
    """Predict a run's stability, limit, rate and error, and tune its step size, without the run."""
    from tdcheck.checks.convergence.predict import predict
    from tdcheck.reports.cli.delivery import deliver
    from tdcheck.reports.terminal.console import notice
    from tdcheck.theory.errors import InputError
    from tdcheck.theory.options import flag, read

    if given.pop("require_error") is not None:
        raise InputError(
            "no exit status rests on a prediction, so --require-error is for converge; "
            "--error E predicts the updates that E takes"
        )
    for name in UNUSED:
        if read(name, given.pop(name)) != read(name, None):
            notice(f"{flag(name)} is for a simulation, and has no effect on a prediction")
    given = keywords(given, n_step)
    deliver(partial(predict, model, algorithm, step_size or None, **given), out, None, as_json)
