"""What `check`, `converge` and `watch` do around their work: first the folder, last the report."""

import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import NoReturn

from typer import Exit

from tdcheck.checks.agents.records import WatchResult
from tdcheck.checks.results.records import CheckResult, ConvergeResult, PredictResult
from tdcheck.checks.results.saved import saved_in, status
from tdcheck.checks.running.user_code import described
from tdcheck.reports import progress
from tdcheck.reports.cli.process import tidily
from tdcheck.reports.files import prepare, write_report
from tdcheck.reports.ownership import RESULTS
from tdcheck.reports.terminal.agents import show_watch
from tdcheck.reports.terminal.console import notice, say
from tdcheck.reports.terminal.runs import show_converge, show_predict
from tdcheck.reports.terminal.summaries import show_check
from tdcheck.theory.errors import InputError, UnfinishedError

Delivered = CheckResult | ConvergeResult | PredictResult | WatchResult


def deliver(
    work: Callable[..., Delivered],
    out: Path,
    baseline: Path | None,
    as_json: bool,
    full: bool = False,
) -> NoReturn:
    prepare(out, keep=baseline)
    # What a user's claim or rule prints must not mix with the result.
    with redirect_stdout(sys.stderr):
        result = work(progress=progress.report)
        progress.report(1, "drawing the report")
        try:
            with tidily():
                written: Path | Exception = write_report(result, out)
        except Exception as error:
            written = error  # The result is shown all the same.
    for text in () if isinstance(result, CheckResult) else result.notices:
        notice(text)
    if as_json:
        print(result.model_dump_json())
    elif isinstance(result, CheckResult):
        show_check(saved_in(result, out / RESULTS), full)
    elif isinstance(result, WatchResult):
        show_watch(result)
    elif isinstance(result, PredictResult):
        show_predict(result)
    else:
        show_converge(result)
    if isinstance(written, InputError | UnfinishedError):
        raise written
    if isinstance(written, Exception):
        raise UnfinishedError(
            f"internal error in drawing the report: {described(written)}. "
            f"The results are in {_rescued(result)}"
        ) from written
    if not as_json:
        say(f"Report: {written}", whole=True)
    raise Exit(status(result))


def _rescued(result: Delivered) -> str:
    """Save the results away from the earlier report, which stays whole."""
    with tempfile.NamedTemporaryFile(prefix="tdcheck-", suffix=".json", delete=False) as file:
        file.write(result.model_dump_json().encode())
    return file.name
