"""Where tasks run: here, in threads, or in processes, all behind `concurrent.futures.Executor`."""

import os
import re
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import islice
from typing import Any, Generic, TypeVar

from tdcheck.theory.collector import collect_rarely
from tdcheck.theory.errors import UnfinishedError

T = TypeVar("T")
Progress = Callable[[float, str], None]
"""Told of the share of the work that is done, and of what is being done."""
AHEAD = 256
"""The most tasks that are submitted and not yet read."""


class WorkerLost(UnfinishedError):
    """The process that ran a task died."""

    def __str__(self) -> str:
        return (
            f"the work was cut short: {self.args[0]}. Native code crashed, such as a rule that "
            "indexes outside its table, or memory ran out"
        )


class Deferred(Future[T]):
    """A result that is worked out, or fetched, when it is asked for."""

    def __init__(self, get: Callable[[], T]) -> None:
        super().__init__()
        self._get = get

    def result(self, timeout: float | None = None) -> T:
        return self._get()


class Inline(Executor):
    """Runs each task when its result is asked for."""

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return Deferred(partial(function, *args, **kwargs))


class Processes(ThreadPoolExecutor):
    """Each thread hands its tasks to a process of its own, so a crash costs one task only."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._pools: dict[int, Any] = {}
        self._changing, self._open = threading.Lock(), True

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return super().submit(self._hand_over, partial(function, *args, **kwargs))

    def _hand_over(self, task: Callable[[], T]) -> T:
        thread = threading.get_ident()
        try:
            with self._changing:
                if self._open and thread not in self._pools:
                    self._pools[thread] = _one_process()
                future: Future[T] = self._pools[thread].submit(task)
            return future.result()
        except BrokenExecutor as error:
            with self._changing:
                del self._pools[thread]
            how = "".join(f" of {name}" for name in re.findall(r"\{(SIG\w+)", str(error)))
            raise WorkerLost(f"its process died{how}") from None

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait, cancel_futures=cancel_futures)
        with self._changing:
            self._open = False
            for pool in self._pools.values():
                pool.shutdown(kill_workers=True)


def _one_process() -> Any:
    from loky import ProcessPoolExecutor

    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    # It imports nothing from the working directory, and leaves it to us to report a crash.
    env = one_thread | {"PYTHONSAFEPATH": "1", "PYTHONFAULTHANDLER": ""} | dict(os.environ)
    env.setdefault("LOKY_MAX_MEMORY_LEAK_SIZE", "2e9")  # Late imports would pass for a leak.
    return ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=env)


def _follow(parent: int) -> None:
    """Leave Ctrl-C and the standard output to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    collect_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    sys.stdout = sys.stderr  # Which can write any character.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


class InOrder(Generic[T]):
    """Starts tasks at once, and yields their results in order, holding on to none."""

    def __init__(
        self, executor: Executor, function: Callable[..., T], arguments: Iterable[tuple[Any, ...]]
    ) -> None:
        self._futures = (executor.submit(function, *each) for each in arguments)
        self._started = deque(islice(self._futures, AHEAD))

    def __iter__(self) -> Iterator[T]:
        return (future.result() for future in self.futures())

    def futures(self) -> Iterator[Future[T]]:
        while self._started:
            self._started.extend(islice(self._futures, 1))
            yield self._started.popleft()


def worker_count(jobs: int | None) -> int:
    from loky import cpu_count

    return jobs or int(cpu_count())


def threads(jobs: int | None) -> AbstractContextManager[Executor]:
    """For the compiled driver, which releases the interpreter's lock."""
    return _pool(ThreadPoolExecutor, worker_count(jobs))


def processes(jobs: int | None) -> AbstractContextManager[Executor]:
    return _pool(Processes, worker_count(jobs))


@contextmanager
def _pool(kind: Callable[[int], Executor], count: int) -> Iterator[Executor]:
    pool = Inline() if count == 1 else kind(count)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
