"""What several commands share. Values stay text until `theory.options` reads them."""

import sys
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, echo

from tdcheck.reports import progress
from tdcheck.theory.errors import InputError
from tdcheck.theory.options import OPTIONS, flag, read

if TYPE_CHECKING:
    from tdcheck.theory.model import Model

Command = Callable[..., None]

MODEL = ("discount", "policy", "terminal", "axes")
"""The options of `load`."""
DEFAULT_OUT = Path("tdcheck-report")


def _with_local_modules(model: str) -> str:
    """Let gym:MODULE:ID, and only as typed on the command line, find a module in this folder."""
    if model.startswith("gym:") and ":" in model.removeprefix("gym:").partition(",")[0]:
        sys.path.append(str(Path.cwd()))  # Last, so that its neighbours cannot shadow ours.
    return model


ModelName = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="A built-in name, gym:[MODULE:]ID, or a .json, .csv or .npz file.",
        callback=_with_local_modules,
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the report.")]
Baseline = Annotated[
    Path | None, Option(metavar="FILE", help="An earlier results.json to compare with.")
]
Ids = Annotated[
    list[str] | None, Argument(metavar="[ID]...", help="Claims; an id also selects ID/*.")
]
ClaimsFile = Annotated[
    Path | None, Option("--claims", metavar="FILE.py", help="Your own claims, instead of ours.")
]


def model_for(what: str, name: str, given: dict[str, Any]) -> "Model":
    """The model on which the problem `what` is posed. Its options are taken out of `given`."""
    from tdcheck.theory.models.loading import load
    from tdcheck.theory.problems import problem_named

    if problem_named(what).optimising and given["policy"] is not None:
        raise InputError(f"--policy does not apply to {what}, which finds its own policy")
    progress.report(0, "reading the model")
    model = load(name, **{option: given.pop(option) for option in MODEL})
    for notice in model.notices:
        echo(f"tdcheck: {notice}", err=True)
    return model


def taking(*names: str, **helps: str) -> Callable[[Command], Command]:
    """Give a command these `OPTIONS`, which it collects in its `**given`.

    `helps` replaces an option's help. They are listed before the keyword-only parameters.
    """

    def declare(command: Command) -> Command:
        own = signature(command).parameters.values()
        parameters = [
            *(p for p in own if p.kind == p.POSITIONAL_OR_KEYWORD),
            *(_parameter(name, helps.get(name, OPTIONS[name].help)) for name in names),
            *(p for p in own if p.kind == p.KEYWORD_ONLY),
        ]

        @wraps(command)
        def run(**given: Any) -> None:
            for name in names:  # A bad value is refused before a model is read or a folder made.
                read(name, given[name])
            command(**given)

        vars(run)["__signature__"] = signature(command).replace(parameters=parameters)
        return run

    return declare


def _parameter(name: str, help: str) -> Parameter:
    option = OPTIONS[name]
    declared = Option(flag(name), metavar=option.metavar or None, help=help)
    annotation: Any = Annotated[option.words | None, declared]
    default = None if option.default is None else option.words(option.default)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
