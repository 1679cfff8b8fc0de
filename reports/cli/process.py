"""The `tdcheck` program: the command runs in a child process, and this one watches it.

Python answers a signal only between native calls, which may take minutes, and cannot speak after
a crash. A process that does nothing else can always do both.
"""

import mmap
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from tdcheck.reports import progress
from tdcheck.reports.cli import BAD_INPUT, UNFINISHED, streams
from tdcheck.theory.collector import collect_rarely

CLOSED_PIPE = 141
"""The status that a shell gives a program which SIGPIPE has ended."""
UNDECLARED = 255
"""In place of a status, until the command has one."""
GRACE = 0.4
"""Seconds that processes get to tidy up, before they are killed."""


def main() -> None:
    # BLAS rounds differently with each number of threads, and workers have one.
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":
        os.environ.setdefault(name, "1")
    collect_rarely()
    output = streams.take_over()
    # Both processes see this byte. The child's own exit code could come from any code that it ran.
    declared = mmap.mmap(-1, 1)
    declared[0] = UNDECLARED
    if hasattr(os, "fork"):
        _fork(declared)
    else:
        progress.start()
    declared[0] = status = _command(output)
    sys.exit(status)


def _command(output: streams.Stream) -> int:
    from tdcheck.reports.cli import application as cli

    status = 0
    try:
        cli.main()
    except SystemExit as stop:
        status = int(stop.code or 0)
    output.flush()
    if output.failure is None or status in (BAD_INPUT, UNFINISHED):
        return status
    if isinstance(output.failure, BrokenPipeError):
        return CLOSED_PIPE
    print(f"tdcheck: cannot write the output: {output.failure.strerror}", file=sys.stderr)
    return UNFINISHED


@contextmanager
def tidily() -> Iterator[None]:
    """A stop unwinds this block, so that it can remove its drafts. Elsewhere a stop is instant."""

    def unwind(number: int, frame: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A second stop would cut the tidying short.
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _fork(declared: mmap.mmap) -> None:
    """Return in the child only."""
    stops = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    stops = {stop for stop in stops if signal.getsignal(stop) != signal.SIG_IGN}  # As by nohup.
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    try:
        lifeline, held = os.pipe()
        child = os.fork()
    except OSError as error:
        _leave(UNFINISHED, f"tdcheck: cannot start a process: {error.strerror}\n")
    if child:
        for stop in stops:
            signal.signal(stop, lambda number, _: _stop(child, number))
        progress.start()  # While signals are blocked, so that its thread never takes one.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, stops)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        _end(code, declared[0])
    os.close(held)
    for stop in signal.SIGINT, signal.SIGHUP:
        signal.signal(stop, signal.SIG_IGN)  # The watcher answers. Its own children inherit this.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, stops)
    # A pool's helpers clean up after a stop, and would complain of having to.
    filters = os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, filters))
    threading.Thread(target=_follow, args=(lifeline,), daemon=True).start()


def _follow(lifeline: int) -> None:
    """The pipe closes if the watcher is killed."""
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE)
    os._exit(UNFINISHED)


def _stop(child: int, number: int) -> NoReturn:
    """End the child and all that it has started."""
    for stop in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(stop, signal.SIG_IGN)
    with suppress(ProcessLookupError):
        os.kill(child, signal.SIGSTOP)  # So that it starts nothing more, and reports no losses.
    import psutil

    def send(signal_number: int) -> bool:
        """Whether any of them was still there to receive it."""
        reached = False
        for process in family:
            with suppress(psutil.Error):
                if process.status() != psutil.STATUS_ZOMBIE:
                    process.send_signal(signal_number)
                    reached = True
        return reached

    family, deadline = psutil.Process().children(recursive=True), time.monotonic() + GRACE
    send(signal.SIGTERM)
    while send(signal.SIGCONT) and time.monotonic() < deadline:
        time.sleep(0.01)
    send(signal.SIGKILL)
    with suppress(ChildProcessError):
        os.waitpid(child, 0)
    _leave(128 + number)


def _end(code: int, declared: int) -> NoReturn:
    """`code` is the child's exit code, or minus the signal that ended it."""
    if declared != UNDECLARED:
        _leave(declared)
    if code == -signal.SIGTERM:
        _leave(128 - code)
    if code >= 0:
        how, cause = f"exit code {code}", "Code that it ran ended the process"
    elif code == -signal.SIGKILL:
        how, cause = "killed", "Memory may have run out; use fewer atoms, replicas or jobs"
    else:
        how = str(signal.strsignal(-code))
        cause = "Native code crashed, such as a rule that indexes outside its table"
    _leave(UNFINISHED, f"tdcheck: the work was cut short ({how}). {cause}\n")


def _leave(status: int, message: str = "") -> NoReturn:
    progress.end()
    print(message, end="", file=sys.stderr, flush=True)
    os._exit(status)
