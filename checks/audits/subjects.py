"""The function under audit, in this process or in a child, behind one way of calling it."""

import io
import json
import signal
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, TypeAlias

import numpy as np

from tdcheck.checks.audits import child
from tdcheck.checks.audits.answers import Call
from tdcheck.checks.audits.arguments import AuditInput
from tdcheck.checks.audits.contract import Contract
from tdcheck.checks.audits.records import Origin
from tdcheck.theory.errors import InputError

Function: TypeAlias = Callable[..., Any] | str
Message: TypeAlias = dict[str, Any]

ALLOWANCE = 6
"""An import, or a call on more than `LARGE` numbers, may take as long as this many calls."""
LARGE = 2000
EXCERPT = 400


class Printed(io.TextIOBase):
    """The start and the end of what a function prints."""

    head = tail = ""

    def write(self, text: str) -> int:
        self.head += text[: EXCERPT - len(self.head)]
        self.tail = (self.tail + text)[-EXCERPT:]
        return len(text)


def _hang(seconds: float) -> Message:
    return {"problem": "hang", "detail": f"It did not return within {seconds:g} s."}


class Subject(ABC):
    origin: Origin

    def __init__(self, function: Any, contract: Contract, python: str | None, timeout: float):
        self.function, self.contract, self.timeout = function, contract, timeout
        self.python = python or sys.executable
        self.optional = [argument.name for argument in contract.optional]
        self.printed = Printed()

    @property
    def taken(self) -> list[str]:
        return self.origin.positional + self.origin.keywords

    def __call__(self, case: AuditInput) -> Call:
        arrays = {n: child.encoded(a) for n, a in case.arrays.items() if n in self.taken}
        timeout = self.timeout * (ALLOWANCE if case.count > LARGE else 1)
        reply = self.exchange({"arrays": arrays, "positional": self.origin.positional}, timeout)
        array = np.reshape(reply["values"], reply["shape"]) if "values" in reply else None
        if self.contract.any_order and array is not None and array.ndim:
            array = np.sort(array)
        return Call(case, array, reply.get("problem"), reply.get("detail", ""))

    @abstractmethod
    def start(self) -> None:
        """Load the function, and find its `origin`."""

    @abstractmethod
    def exchange(self, request: Message, timeout: float) -> Message:
        """What `child.call` replies, or the crash or hang that kept it from replying."""


class _Overdue(BaseException):
    """Not an `Exception`, so that the function does not catch it."""


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """Interrupt the block after so long, if the alarm signal is ours to use."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    ours = on_main_thread and hasattr(signal, "setitimer")
    if not ours or any(signal.getitimer(signal.ITIMER_REAL)):
        yield
        return

    def ring(*_: object) -> None:
        raise _Overdue

    previous = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


class InProcess(Subject):
    def start(self) -> None:
        name = name_of(self.function)
        try:
            taken = child.parameters(self.function, self.contract.names, self.optional)
        except child.Unusable as error:
            raise InputError(f"cannot audit {name}: {error}") from None
        self.origin = Origin(module=name.partition(":")[0], path=[], **taken)

    def exchange(self, request: Message, timeout: float) -> Message:
        printed: Any = self.printed
        try:
            with redirect_stdout(printed), redirect_stderr(printed), _alarm(timeout):
                return child.call(self.function, request)
        except _Overdue:
            return _hang(timeout)


class InChild(Subject):
    """A child process, started again whenever the function has brought it down."""

    process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        source, _, attribute = self.function.rpartition(":")
        if not source or not attribute:
            raise InputError(
                f"{self.function!r} is not FILE.py:FUNCTION or package.module:function"
            )
        if source.endswith(".py") and not Path(source).is_file():
            raise InputError(f"there is no file {source} (looked from {Path.cwd()})")
        pipe = subprocess.PIPE
        command = [self.python, "-B", "-u", child.__file__]
        try:
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        except OSError as error:
            raise InputError(f"cannot run the Python {self.python}: {error.strerror}") from None
        self.replies: SimpleQueue[Message | None] = SimpleQueue()
        reading = (self.process.stdout, self.replies)
        threading.Thread(target=_read_replies, args=reading, daemon=True).start()
        printing = (self.process.stderr, self.printed)
        self.listener = threading.Thread(target=_read_prints, args=printing, daemon=True)
        self.listener.start()
        arguments = {"offered": self.contract.names, "optional": self.optional}
        reply = self._ask(
            {"source": source, "attribute": attribute, **arguments}, ALLOWANCE * self.timeout
        )
        if "problem" in reply:
            when = "" if reply["problem"] == "exception" else "the import failed. "
            why = when + reply["detail"]
            if reply["problem"] == "hang":
                why += f" An import may take {ALLOWANCE} times --timeout; raise that."
            raise InputError(f"cannot audit {self.function} under {self.python}: {why}")
        self.origin = Origin(**reply)

    def exchange(self, request: Message, timeout: float) -> Message:
        if self.process is None:
            self.start()
        return self._ask(request, timeout)

    def _ask(self, request: Message, timeout: float) -> Message:
        process = self.process
        assert process is not None and process.stdin is not None
        # The missing reply tells of a broken pipe, which is EPIPE, or EINVAL on Windows.
        with suppress(OSError):
            process.stdin.write(json.dumps(request | {"timeout": timeout}).encode() + b"\n")
            process.stdin.flush()
        try:
            reply = self.replies.get(timeout=timeout)
        except Empty:
            self.close()
            return _hang(timeout)
        if reply is not None:
            return reply
        self.close()
        status = process.returncode
        how = f"status {status}" if status >= 0 else f"the signal {signal.strsignal(-status)!r}"
        lines = self.printed.tail.strip().splitlines()
        last = f" Its last line: {lines[-1]}" if lines else ""
        return {"problem": "crash", "detail": f"Its process ended with {how}.{last}"}

    def close(self) -> None:
        process, self.process = self.process, None
        if process is None:
            return
        assert process.stdin is not None
        with suppress(OSError):
            process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=0.5)
        process.kill()
        process.wait()
        self.listener.join(timeout=0.5)


def _read_replies(stream: IO[bytes], replies: "SimpleQueue[Message | None]") -> None:
    with stream:
        for line in stream:
            if line.startswith(b"tdcheck {"):
                replies.put(json.loads(line.removeprefix(b"tdcheck")))
    replies.put(None)


def _read_prints(stream: IO[bytes], printed: Printed) -> None:
    with io.TextIOWrapper(stream, errors="replace") as text:
        while line := text.readline(4096):
            printed.write(line)


def name_of(function: Function) -> str:
    if isinstance(function, str):
        return function
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{getattr(named, '__module__', '')}:{named.__qualname__}"


@contextmanager
def opened(
    function: Function, contract: Contract, python: str | None, timeout: float
) -> Iterator[Subject]:
    if not 0 < timeout <= 86_400:
        raise InputError(f"the timeout must be above 0 and at most a day, not {timeout:g} s")
    if python is not None and not isinstance(function, str):
        raise InputError("another Python needs the function by name, as FILE.py:FUNCTION")
    kind = InChild if isinstance(function, str) else InProcess
    subject = kind(function, contract, python, timeout)
    try:
        subject.start()
        yield subject
    finally:
        if isinstance(subject, InChild):
            subject.close()
