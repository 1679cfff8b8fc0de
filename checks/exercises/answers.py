"""Running a student's code, so that whatever it does costs only its own mark."""

import ast
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from importlib.util import decode_source
from pathlib import Path
from types import FrameType
from typing import Any
from unittest.mock import patch

from tdcheck.theory.errors import InputError

MAX_LINES = 10**6
"""An answer that runs so many of its own lines in one call is taken never to end."""
CELL = re.compile(r"^(?=# ?%%)", re.MULTILINE)


class AnswerError(Exception):
    """A crash in a student's code, with its line."""


def called(function: Callable[[], Any], namespace: dict[str, Any]) -> Any:
    """Call a function that runs the code whose global names are `namespace`."""
    lines, earlier = 0, sys.gettrace()

    def count(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal lines
        lines += 1
        if lines > MAX_LINES:
            raise TimeoutError(f"it has not ended after {MAX_LINES:,} lines")
        return count

    sys.settrace(lambda frame, *_: count if frame.f_globals is namespace else None)
    try:
        with patch.object(Fraction, "__format__", _formatted):
            return function()
    except (Exception, SystemExit) as crash:
        frames = traceback.walk_tb(crash.__traceback__)
        own = [line for frame, line in frames if frame.f_globals is namespace]
        place = f"line {own[-1]}: " if own else ""
        raise AnswerError(f"{place}{type(crash).__name__}: {crash}") from crash
    finally:
        sys.settrace(earlier)


def _formatted(number: Fraction, style: str) -> str:
    """Before Python 3.12, a fraction refuses a style such as `.2f`."""
    return format(float(number), style) if style else str(number)


def answer_of(function: Callable[..., Any], *arguments: Any) -> Any:
    if inspect.isfunction(function):
        try:
            inspect.signature(function).bind(*arguments)
        except TypeError as error:
            line = function.__code__.co_firstlineno
            raise AnswerError(f"line {line}: keep the sheet's parameters ({error})") from error
    return called(partial(function, *arguments), getattr(function, "__globals__", {}))


def _decimal(number: float) -> Fraction:
    return Fraction(repr(number))


def _divisor(number: Any) -> Any:
    return Fraction(number) if type(number) is int else number


class _ExactArithmetic(ast.NodeTransformer):
    """Makes fractions of what Python would make floats, 0.1 and 1 / 3."""

    def visit(self, node: ast.AST) -> Any:
        self.generic_visit(node)
        match node:
            case ast.Constant(value=float()):
                return self._through("__decimal__", node)
            case ast.BinOp(op=ast.Div()):
                node.right = self._through("__divisor__", node.right)
            case ast.AugAssign(op=ast.Div()):
                node.value = self._through("__divisor__", node.value)
        return node

    def _through(self, function: str, node: ast.expr) -> ast.expr:
        call = ast.Call(ast.Name(function, ast.Load()), [node], [])
        return ast.fix_missing_locations(ast.copy_location(call, node))


def answers_in(file: str | Path, names: Sequence[str]) -> dict[str, Any]:
    """Run a sheet cell by cell. The answers of a cell that fails are its `AnswerError`."""
    try:
        text = decode_source(Path(file).read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except (SyntaxError, UnicodeError):
        raise InputError(f"{file} is not Python in UTF-8; save it as that") from None
    namespace = {"__name__": "sheet", "__decimal__": _decimal, "__divisor__": _divisor}
    failures: dict[str, AnswerError] = {}
    start = 0
    for cell in CELL.split(text):
        try:
            _run("\n" * start + cell, str(file), namespace)
        except AnswerError as error:
            own = [name for name in names if re.search(rf"^(#\s?%%.*|\s*def) {name}\b", cell, re.M)]
            if not own:
                raise InputError(f"{file}, {error}") from error
            failures |= dict.fromkeys(own, error)
        start += cell.count("\n")
    return namespace | failures


def _run(source: str, file: str, namespace: dict[str, Any]) -> None:
    try:
        code = compile(_ExactArithmetic().visit(ast.parse(source)), file, "exec")
    except SyntaxError as error:
        place = f"line {error.lineno}: " if error.lineno else ""
        raise AnswerError(f"{place}{type(error).__name__}: {error.msg}") from error
    called(partial(exec, code, namespace), namespace)
