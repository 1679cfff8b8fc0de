"""Prepares a Python process before the script starts. Libraries are changed as they load."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import random
import socket
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import files, journal


class AfterImport:
    """An import finder that calls a function on a module once that has loaded."""

    def __init__(self, changes: dict[str, Callable[[Any], None]]) -> None:
        self.changes = changes
        self.searching: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.changes or name in self.searching:
            return None
        self.searching.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.searching.remove(name)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_change(module: Any) -> None:
            execute(module)
            if module.__name__ == name:
                self.changes[name](module)

        spec.loader.exec_module = execute_and_change
        return spec


def _install(name: str) -> Callable[[Any], None]:
    return lambda library: importlib.import_module(f"{__package__}.{name}").install(library)


def _mention(library: Any) -> None:
    journal.note("library", library.__name__)


def _seed_numpy(library: Any) -> None:
    """Generators made without a seed get one too, so that a run and its twin draw alike."""
    seed = journal.settings()["seed"]
    library.seed(seed % 2**32)
    library.bit_generator.randbits = random.Random(seed).getrandbits


def bypass(kind: Any, method: str, instead: Any = lambda self, given: given) -> None:
    """Make a vector wrapper that normalises pass things on, since it lies above the probes' log."""

    def noted(self: Any, given: Any) -> Any:
        journal.note("bypassed", f"the vector wrapper {kind.__name__}")
        return instead(self, given)

    setattr(kind, method, noted)


def _bypass_baselines(library: Any) -> None:
    name_instances(library.VecEnvWrapper)
    for method in "normalize_obs", "normalize_reward", "unnormalize_obs", "unnormalize_reward":
        bypass(library.VecNormalize, method)


def name_instances(base: Any) -> None:
    """Note each vector wrapper, in case its observations turn out to be past recognition."""
    begin = base.__init__

    @functools.wraps(begin)
    def noted(self: Any, *args: Any, **options: Any) -> None:
        journal.note("vector wrapper", type(self).__name__)
        begin(self, *args, **options)

    base.__init__ = noted


def _disable_wandb(library: Any) -> None:
    start = getattr(library, "init", None)
    if start is not None:
        library.init = lambda *args, **options: start(*args, **options | {"mode": "disabled"})


def _keep_mlflow_local(library: Any) -> None:
    library.set_tracking_uri = lambda *args, **options: None


def _refuse_network(event: str, arguments: tuple[Any, ...]) -> None:
    sends = event in ("socket.connect", "socket.sendto", "socket.sendmsg")
    if sends and arguments[0].family in (socket.AF_INET, socket.AF_INET6):
        raise PermissionError("tdcheck watch keeps the script off the network")


def start() -> None:
    settings = journal.settings()
    files.install(files.Mirror(settings["scratch"]))
    sys.addaudithook(_refuse_network)
    if os.getppid() == int(os.environ["TDCHECK_KEEPER"]):
        journal.note("started")
        settings["main"] = os.getpid()
        random.seed(settings["seed"])
    changes = {
        "gymnasium": _install("wrappers"),
        "torch": _install("gradients"),
        "stable_baselines3.common.vec_env.vec_normalize": _bypass_baselines,
        "wandb": _disable_wandb,
        "mlflow": _keep_mlflow_local,
    } | dict.fromkeys(("jax", "tensorflow", "gym"), _mention)
    if "main" in settings:
        changes["numpy.random"] = _seed_numpy
    sys.meta_path.insert(0, AfterImport(changes))


def frames(wanted: Callable[[Any], bool]) -> Iterator[Any]:
    """The running frames whose module's name is wanted, from the innermost."""
    frame: Any = sys._getframe()
    while frame:
        if wanted(frame.f_globals.get("__name__")):
            yield frame
        frame = frame.f_back


def wrap_methods(base: Any, names: Callable[[Any], list[str]], around: Any) -> None:
    """Send the named methods of `base` and its subclasses, present and future, through `around`."""

    def wrapped(method: Any) -> Any:
        @functools.wraps(method)
        def call(self: Any, /, *args: Any, **options: Any) -> Any:
            return around(method, self, args, options)

        return call

    def wrap(kind: Any) -> None:
        for name in names(kind):
            setattr(kind, name, wrapped(vars(kind)[name]))

    def on_subclass(kind: Any, /, **options: Any) -> None:
        super(base, kind).__init_subclass__(**options)
        wrap(kind)

    family = [base]
    for kind in family:
        family += [child for child in kind.__subclasses__() if child not in family]
        wrap(kind)
    base.__init_subclass__ = classmethod(on_subclass)
