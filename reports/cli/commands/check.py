"""`tdcheck check`."""

from functools import partial
from typing import Annotated, Any

from typer import Option

from tdcheck.reports.cli import options


@options.taking("effort", "cases", "seed", "jobs", "scheduler")
def command(
    ids: options.Ids = None,
    *,
    file: options.ClaimsFile = None,
    baseline: options.Baseline = None,
    out: options.Out = options.DEFAULT_OUT,
    full: Annotated[bool, Option("--full", help="List every claim, however many.")] = False,
    as_json: options.AsJson = False,
    **given: Any,
) -> None:
    """Check the claims against the code, and write a report."""
    from tdcheck.checks.evidence.check import check
    from tdcheck.reports.cli.delivery import deliver

    work = partial(check, ids or (), file=file, baseline=baseline, **given)
    deliver(work, out, baseline, as_json, full)
