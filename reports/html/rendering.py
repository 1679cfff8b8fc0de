"""A result as a page with the files of its figures, and a record as a notebook's cell."""

import hashlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import chain, count
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from jinja2 import BytecodeCache, Environment, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup

from tdcheck.checks.agents.records import WatchResult
from tdcheck.checks.audits.records import AuditResult
from tdcheck.checks.results.records import (
    CheckResult,
    ClaimResult,
    ConvergeResult,
    Displayed,
    Figure,
    PredictResult,
    Result,
)
from tdcheck.checks.results.saved import AnyResult
from tdcheck.reports import ranking, text
from tdcheck.reports.figures import plots
from tdcheck.reports.html import drawings, graph
from tdcheck.reports.html.formulas import options, scripts, typeset
from tdcheck.reports.html.standings import standing
from tdcheck.reports.html.witnesses import inputs
from tdcheck.reports.numbers import number
from tdcheck.reports.terminal.tex import readable

if TYPE_CHECKING:
    from tdcheck.reports.figures.export import Drawing


class Shown(NamedTuple):
    name: str
    drawing: "Drawing"


@dataclass
class Gallery:
    """Draws the figures that a page asks for, and keeps their files under distinct names."""

    taken: Collection[str] = ()
    """Names that someone else's files have."""
    files: dict[str, str] = field(default_factory=dict)

    def show(self, figure: Figure) -> Shown:
        from tdcheck.reports.figures.export import draw, table  # Late: Matplotlib is slow to load.

        stem = text.file_stem(figure.name)
        names = chain([stem], (f"{stem}-{i}" for i in count(2)))
        name = next(n for n in names if n not in self.taken and f"{n}.svg" not in self.files)
        drawing = draw(figure)
        self.files |= {f"{name}.svg": drawing.whole(), f"{name}.csv": table(figure)}
        return Shown(name, drawing)


def render(result: AnyResult, taken: Collection[str] = ()) -> tuple[str, dict[str, str]]:
    """The page, and the text of each file of its figures by name."""
    gallery = Gallery(taken)
    return _page(result, gallery, in_notebook=False), gallery.files


def render_cell(record: Displayed) -> str:
    """The same page for a notebook, with no script and no files."""
    return _page(record, Gallery(), in_notebook=True)


def _page(record: Displayed, gallery: Gallery, in_notebook: bool) -> str:
    """A result's template is named for its command, and any other record's for its class."""
    environment = _environment()
    environment.globals |= {"show": gallery.show, "in_notebook": in_notebook}
    name = type(record).__name__.removesuffix("Result").lower()
    if isinstance(record, Result):
        name = vars(record)["command"]
    page = environment.get_template(f"{name}.html")
    return page.render(result=record, **_context(record, in_notebook), **_assets())


def _context(result: Displayed, in_notebook: bool) -> dict[str, Any]:
    if isinstance(result, AuditResult):
        from tdcheck.reports.terminal.audits import page_context

        return page_context(result)
    if isinstance(result, WatchResult):
        from tdcheck.reports.terminal.agents import witness_table

        return {"witness_rows": witness_table(result)}
    if isinstance(result, ConvergeResult | PredictResult):
        first = result.runs[0].settings if result.runs else {}
        shared = {
            k: v for k, v in first.items() if all(r.settings.get(k) == v for r in result.runs)
        }
        return {"shared": shared}
    if isinstance(result, CheckResult):
        brief = in_notebook and len(result.claims) > text.LISTED_CLAIMS
        shown = [c for c in result.claims if not brief or c.outcome != c.expected]
        return _relations(result.claims) | {"known": {claim.id: claim for claim in shown}}
    return _relations([]) | {"known": {}}


def _relations(claims: Sequence[ClaimResult]) -> dict[str, Any]:
    standings, users, children = defaultdict(list), defaultdict(list), defaultdict(list)
    for claim in claims:
        standings[standing(claim).name].append(claim)
        children[claim.id.rpartition("/")[0]].append(claim.id)
        for used in claim.uses:
            users[used].append(claim.id)
    return {"standings": standings, "users": users, "children": children}


def _assets() -> dict[str, Markup]:
    """The page may run its own script, known by its hash, and no other."""
    folder = files("tdcheck.reports.html") / "templates"
    style, script = ((folder / name).read_text("utf-8") for name in ("page.css", "page.js"))
    digest = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"style": Markup(style), "script": Markup(script), "script_hash": Markup(digest)}


class _Compiled(BytecodeCache):
    """Each page has an environment of its own, and compiling a template costs more than its use."""

    codes: ClassVar[dict[str, Any]] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.code = self.codes.get(bucket.key)

    def dump_bytecode(self, bucket: Bucket) -> None:
        self.codes[bucket.key] = bucket.code


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("tdcheck.reports.html"),
        bytecode_cache=_Compiled(),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: (
            type(value)(text.legible(value)) if isinstance(value, str) else value
        ),
    )
    environment.globals |= {"graphs": graph, "drawings": drawings, "plots": plots, "ranks": ranking}
    environment.globals |= {"standing": standing, "inputs": inputs, "LISTED": text.LISTED}
    environment.filters |= {
        "typeset": typeset,
        "scripts": scripts,
        "options": options,
        "readable": readable,
        "number": number,
        "zip": zip,
        "counted": text.counted,
        "reading": text.reading,
        "rough": text.rough,
        "wrapped": text.wrapped,
        "base64": lambda svg: b64encode(svg.encode()).decode(),
    }
    return environment
