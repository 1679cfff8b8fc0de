"""Loads a function and calls it. As a script, it is the child process of an audit.

It runs in the user's interpreter, so it imports only NumPy and the standard library. Requests and
replies are lines of JSON.
"""

from __future__ import annotations

import base64
import faulthandler
import functools
import importlib
import importlib.util
import inspect
import json
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

LARGEST_REPLY = 10**6


class Unusable(Exception):
    """The function cannot be audited as it was named or declared."""


def locate(file: Path) -> tuple[str, list[Path]]:
    """A file's name as a module, and the folders that its imports may rely on."""
    here, root = Path.cwd(), file.parent
    while (root / "__init__.py").exists() and root != root.parent:
        root = root.parent
    folders = [root, here]
    if root == file.parent and here in file.parents:
        root = here
    parts = file.relative_to(root).with_suffix("").parts
    return ".".join(part for part in parts if part != "__init__"), folders


def import_file(file: Path, name: str) -> Any:
    spec: Any = importlib.util.spec_from_file_location(name, file)
    module = importlib.util.module_from_spec(spec)
    if (file.parent / "__init__.py").exists():
        importlib.import_module(spec.parent)  # It may import this file itself.
    if getattr(sys.modules.get(name), "__file__", None) == str(file):
        return sys.modules[name]
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def load(source: str, attribute: str) -> tuple[Any, dict[str, Any]]:
    file = Path(os.path.abspath(source)) if source.endswith(".py") else None
    name, roots = locate(file) if file else (source, [Path.cwd()])
    folders = [str(root) for root in dict.fromkeys(roots)]
    sys.path[:0] = folders
    sys.path += [str(file.parent)] if file else []
    sys.argv = [source]
    module = import_file(file, name) if file else importlib.import_module(name)
    try:
        function = functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        defined = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        raise Unusable(
            f"it has no {attribute!r}; its functions are: {', '.join(defined) or 'none'}"
        ) from None
    return function, {"module": name, "path": [os.path.relpath(folder) for folder in folders]}


def parameters(function: Any, offered: list[str], optional: Any = ()) -> dict[str, list[str]]:
    """Which of the contract's arguments the function takes, by position and by keyword."""
    try:
        declared = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        raise Unusable("it is not a function with named parameters; wrap it in one") from None
    named = [p for p in declared if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    offered = offered + [p.name for p in named if p.name in optional]
    unknown = [p.name for p in named if p.name not in offered and p.default is p.empty]
    positional = [p.name for p in named if p.kind is p.POSITIONAL_ONLY and p.name in offered]
    takes_all = any(p.kind is p.VAR_KEYWORD for p in declared)
    taken = [name for name in offered if takes_all or name in [p.name for p in named]]
    if unknown or not taken:
        raise Unusable(
            f"it takes {', '.join(unknown) or 'no argument by name'}, but the contract gives "
            f"{', '.join(offered)}; --template prints a wrapper to fill in"
        )
    return {"positional": positional, "keywords": [n for n in taken if n not in positional]}


def describe(error: BaseException) -> str:
    """An exception, the line that raised it, and the line of the user's function that led there."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename != __file__ and not frame.filename.startswith("<")
    ]
    own = [frame for frame in frames if "site-packages" not in frame.filename] or frames
    lines = [f"{Path(frame.filename).name}, line {frame.lineno}" for frame in frames[-1:] + own[:1]]
    place = f" ({', called from '.join(dict.fromkeys(lines))})" if lines else ""
    text = f"{type(error).__name__}: {' '.join(str(error).split())[:500]}{place}"
    return text.encode(errors="backslashreplace").decode()


def numbers(output: Any) -> Any:
    if hasattr(output, "detach"):  # A PyTorch tensor may carry a gradient, or live on a GPU.
        output = output.detach().cpu()
    array = np.asarray(output)
    if output is None or array.dtype.kind not in "biufO":
        raise TypeError
    return array.astype(float)


def encoded(array: Any) -> tuple[str, str, tuple[int, ...]]:
    return base64.b64encode(array.tobytes()).decode(), array.dtype.str, array.shape


def decoded(data: str, dtype: str, shape: list[int]) -> Any:
    return np.frombuffer(base64.b64decode(data), dtype).reshape(shape)


def call(function: Callable[..., Any], request: dict[str, Any]) -> dict[str, Any]:
    """Call the function on fresh arrays. Scalars are Python numbers, which every library takes."""
    before = {name: decoded(*data) for name, data in request["arrays"].items()}
    given = {name: a.copy() if a.ndim else a.item() for name, a in before.items()}
    positional = request["positional"]
    keywords = {name: value for name, value in given.items() if name not in positional}
    try:
        output = function(*(given[name] for name in positional), **keywords)
    except (Exception, SystemExit) as error:
        return {"problem": "exception", "detail": f"It raised {describe(error)}."}
    try:
        array = numbers(output)
    except Exception:
        detail = f"It returned a {type(output).__name__} that is not an array of real numbers."
        return {"problem": "not an array", "detail": detail}
    if array.size > LARGEST_REPLY:
        return {"problem": "wrong shape", "detail": f"It returned the shape {array.shape}."}
    reply = {"shape": array.shape, "values": array.ravel().tolist()}
    arrays = (name for name in given if before[name].ndim)
    changed = ", ".join(name for name in arrays if not np.array_equal(given[name], before[name]))
    if changed:
        reply.update(problem="changed input", detail=f"It changed its argument {changed} in place.")
    return reply


def serve() -> None:
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent]
    # The function gets no input and prints to stderr, so it cannot disturb the exchange.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    function: Any = None
    for line in requests:
        request = json.loads(line)
        # If tdcheck is killed during a call that hangs, this process still ends.
        faulthandler.dump_traceback_later(2 * request["timeout"], exit=True, file=2)
        if function is not None:
            reply = call(function, request)
        else:
            try:
                function, reply = load(request["source"], request["attribute"])
                reply.update(parameters(function, request["offered"], request["optional"]))
            except Unusable as error:
                reply = {"problem": "exception", "detail": str(error)}
            except BaseException as error:
                reply = {"problem": "exception", "detail": f"its import raised {describe(error)}"}
        faulthandler.cancel_dump_traceback_later()
        # Libraries may write to the pipe at start-up, so a reply begins a line of its own.
        print("\ntdcheck", json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve()
