"""What a check returns, and the schema of `results.json`. Exact numbers are strings."""

# ruff: noqa: RUF012  Pydantic copies a default for each record.

from pkgutil import resolve_name
from typing import Any, Literal, TypeAlias

from tdcheck.checks.results.base import Record as Record
from tdcheck.checks.results.predictions import Prediction, Tuning
from tdcheck.theory.notebook import ANSWERS, cell

ClaimOutcome: TypeAlias = Literal["holds", "refuted", "inconclusive", "error"]
Kind: TypeAlias = Literal["proved", "exact", "statistical"]
Effort: TypeAlias = Literal["quick", "standard", "thorough"]
Json: TypeAlias = Any
RENDERER = "tdcheck.reports.html.rendering:render_cell"
"""Named and not imported: only a notebook calls it, and no check depends on it."""


class Displayed(Record):
    """A record that Jupyter shows as a page."""

    def _repr_html_(self) -> str:
        return str(resolve_name(RENDERER)(self))


class Series(Record):
    """One curve. `low` and `high` bound a band around it. Exact or predicted ones are dashed."""

    label: str
    x: list[float]
    y: list[float]
    low: list[float] | None = None
    high: list[float] | None = None
    style: Literal["line", "exact", "predicted", "steps", "bars", "points", "guide"] = "line"
    group: str | None = None
    """Series of one group share a colour. It defaults to the label."""


class Panel(Record):
    title: str = ""
    x_label: str
    y_label: str
    series: list[Series]
    log_x: bool = False
    log_y: bool = False
    square: bool = False


class Figure(Record):
    """A figure as data. `name` is the stem of its SVG and CSV files."""

    name: str
    caption: str
    panels: list[Panel]


class Witness(Record):
    """An input on which `left relation right` is false."""

    check: str
    """The comparison that failed, by the name of its function."""
    inputs: dict[str, Json]
    """As `witnesses.encode` writes them. A model stands as `{"model": <its JSON file>}`."""
    left: Json
    relation: str
    right: Json
    left_name: str = "left"
    right_name: str = "right"
    working: list[str] = []
    """The computation, line by line, in fractions."""
    settles: str = ""
    """Why this finite computation settles a statement about a limit."""
    command: str = ""
    namesakes: int = 0
    """How many other checks of the same name come before this one in its claim."""


class ProofStep(Record):
    statement: str
    status: Literal["proved", "cited", "failed", "unknown"]
    by: str
    """The prover, or the result that is cited."""


class Part(Record):
    """One part of the convergence check."""

    status: Literal["passed", "failed", "not applicable"]
    reason: str


def passed(reason: str) -> Part:
    return Part(status="passed", reason=reason)


def failed(reason: str) -> Part:
    return Part(status="failed", reason=reason)


def not_applicable(reason: str) -> Part:
    return Part(status="not applicable", reason=reason)


class Hypothesis(Record):
    name: str
    holds: bool | None
    """None if it could not be decided."""
    reason: str


class Band(Record):
    """The median over replicas, between two order statistics."""

    low: float
    median: float
    high: float


class Checkpoint(Record):
    step: int
    error: Band
    bias: float | None = None
    """The distance from the exact mean of the iterate to the limit, where the law is known."""
    deviation: float | None = None
    """The largest exact standard deviation of a row, in the same norm."""


class Limit(Record):
    """What a run should converge to."""

    name: str
    certainty: Literal["exact", "enclosure", "uncertified", "none"]
    values: dict[str, list[str]] = {}
    """A row for each state or pair: exact, or within `radius` for an enclosure."""
    upper: dict[str, list[str]] | None = None
    """For quantiles, the upper end of the set; `values` is the lower."""
    support: list[str] | None = None
    radius: float = 0
    sketch: list[tuple[float, float]] = []
    """For a limit too large to list: the mean value and mean size of each group of its numbers."""
    approximation: str = ""
    """For distributions, how far the limit is from the true return law."""
    weights: list[str] | None = None
    """With features or traces, the exact weights whose estimates are the `values`."""


class TracedUpdate(Record):
    """One update of the first replica, redone in fractions."""

    k: int
    n: int
    entry: str
    samples: list[tuple[str, str]]
    """The reward and what followed, for each step of the window."""
    step_size: str
    rounded: bool
    """An irrational step size or a continuous reward stands as its float."""
    before: list[str]
    target: list[str]
    after: list[str]
    reads: dict[str, list[str]] = {}
    """The rows of the state in which the window ends, from which the target bootstraps."""
    drift: list[str] | None = None
    """For quantiles: target − before, which the step size multiplies."""
    clipped: bool = False
    """Whether a bound cut the mixture short."""
    also: dict[str, list[str]] = {}
    """The other rows that the update changed, in the table or in an auxiliary one."""
    counts_all: bool = False
    """Whether n counts all updates, as it does where one step size moves many entries."""


class Curve(Record):
    """A measure's mean over the replicas."""

    measure: str
    title: str
    against: str
    """What `x` counts: updates or episodes."""
    x: list[int]
    mean: list[float]
    standard_error: list[float]
    overall: float | None
    """The mean over `x`."""


class BoundCurve(Record):
    """A user's bound on the median error."""

    expression: str
    values: dict[int, float]
    broken: list[int]
    """The checkpoints at which the error's whole band, or its prediction, is above the bound."""
    verdict: str


class NamedRun(Record):
    """One algorithm with one step size, and what theory says of it."""

    algorithm: str
    step_size: str
    variant: str = ""
    """What else tells it from the other runs, such as "n = 4"."""
    pairs: bool = False
    """Its entries are state-action pairs."""
    bound: BoundCurve | None = None
    settings: dict[str, str]
    """Every setting in force, defaults included, by the name of its option."""
    guaranteed: bool
    """All the `hypotheses` hold, so `theorem` applies."""
    theorem: str
    hypotheses: list[Hypothesis]
    limit: Limit
    norm: str
    stable: bool | None = None
    """Whether the mean update is stable. None if that is not decided."""
    certificate: dict[str, Json] | None = None
    """What `verify` checks."""
    finding: str
    """What limits the run and what to change, in words."""

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.algorithm, self.variant, f"α = {self.step_size}"]))

    def entry(self, name: str) -> str:
        return plain_entry(name, self.pairs)


def plain_entry(name: str, pairs: bool) -> str:
    """
    >>> plain_entry("34, 3", pairs=True), plain_entry("34", pairs=False)
    ('state 34, action 3', 'state 34')
    """
    state, comma, action = name.rpartition(", ")
    return f"state {state}, action {action}" if pairs and comma else f"state {name}"


class Run(NamedRun):
    """A simulation, checked against theory."""

    tests: dict[str, Part]
    """`rule`, `replay`, `sampler` and `law`."""
    agrees: bool
    band: str
    """What `low` and `high` mean, with their confidence."""
    checkpoints: list[Checkpoint]
    """The first is step 0."""
    estimate: dict[str, list[float]] = {}
    """The mean over replicas of the last table."""
    unreached: list[str] = []
    """States or pairs that the source never reaches. They are left out of the error."""
    least_visits: int
    least_visited: str
    weighted_error: float
    """The median over replicas of the last error, averaged over the visits."""
    greedy_loss: float | None = None
    """For action values: what the greedy policy loses from the start, as a median."""
    notices: list[str] = []
    inconclusive: bool = False
    """The limit's enclosure is too wide for the errors to say anything."""
    meets_requirement: bool | None = None
    """Whether the band, or else `quantile_bound`, ends below `--require-error`."""
    quantile_bound: float | None = None
    """With `--confidence`: an order statistic that bounds that quantile of the last error."""
    prediction: Prediction | None = None
    curves: list[Curve] = []
    trace: list[TracedUpdate] = []

    def __repr__(self) -> str:
        verdicts = f"guaranteed: {ANSWERS[self.guaranteed]}, agrees: {ANSWERS[self.agrees]}"
        error = self.checkpoints[-1].error.median
        return f"<Run {cell(self.name)} ({verdicts}, error: {error:.3g})>"


class Evidence(Displayed):
    kind: Kind
    scope: str
    outcome: Literal["holds", "refuted", "inconclusive"]
    check: str = ""
    """A name that is stable from run to run."""
    detail: str = ""
    refutes: bool = False
    """An attempt at a counterexample. All other evidence is expected to hold."""
    size: int | None = None
    """The extent of the scope (cases, atoms or replicas), to compare with a baseline."""
    values: dict[str, Json] = {}
    """Exact values that do not depend on the seed, to compare with a baseline."""
    witness: Witness | None = None
    closest: Witness | None = None
    """For an inequality that held: the case that came nearest to failing."""
    run: Run | None = None
    part: str = ""
    """For a proof: how much of its claim it covers, in a few words."""

    @property
    def method(self) -> str:
        """What was tried, in words that promise no outcome."""
        return "proof" if self.kind == "proved" else self.kind


class Statement(Record):
    """A claim, unchecked. Its texts hold TeX between dollar signs."""

    id: str
    title: str
    statement: str
    expected: Literal["holds", "refuted"]
    source: str = ""
    assumptions: list[str] = []
    remarks: dict[str, str] = {}
    """By assumption: how far it is needed, or why it has no counterexample."""
    uses: list[str] = []
    idea: str = ""
    """Why it is true, or how it fails."""
    drops: str = ""
    """For a counterexample: the assumption of its parent claim that it goes without."""
    correction: str = ""
    """For a slip in a source: what it should say."""
    topic: str = ""
    """Only the catalogue's claims have one."""

    @property
    def heading(self) -> str:
        """A counterexample's title is its moral, and must not pass for the false statement."""
        return f"Counterexample: {self.title}" if self.expected == "refuted" else self.title


def selects(id: str, other: str) -> bool:
    """An id selects its own claim, and those named `id/*`."""
    return other == id or other.startswith(id.removesuffix("/*") + "/")


class ClaimResult(Displayed, Statement):
    outcome: ClaimOutcome
    evidence: list[Evidence]
    witness: Witness | None = None
    steps: list[ProofStep] = []
    figures: list[Figure] = []
    error: str = ""
    command: str = ""

    @property
    def proved(self) -> str:
        """What has a proof, or "" if nothing has. It is seldom the whole statement."""
        proofs = (e for e in self.evidence if e.kind == "proved" and e.outcome == "holds")
        parts = list(dict.fromkeys(proof.part or "a part" for proof in proofs))
        if count := sum(step.status == "proved" for step in self.steps):
            parts.append(f"{count} of the argument's {len(self.steps)} steps")
        return ", ".join(parts)

    @property
    def grounds(self) -> str:
        """What the outcome rests on, such as "exact, statistical; proved: one update"."""
        settled = [e for e in self.evidence if e.outcome != "inconclusive"]
        kinds = {e.kind for e in settled if e.kind != "proved"}
        if any(e.kind == "proved" and e.outcome == "refuted" for e in settled):
            kinds.add("exact")  # A proof fails only on a witness in fractions.
        words = [", ".join(sorted(kinds)), f"proved: {self.proved}" if self.proved else ""]
        return "; ".join(filter(None, words))

    def __repr__(self) -> str:
        expected = "as expected" if self.outcome == self.expected else f"expected {self.expected}"
        return f"<ClaimResult {self.id}: {self.outcome}, {expected}>"


class Change(Record):
    """A difference from a baseline."""

    subject: str
    what: str
    regression: bool


class Result(Displayed):
    """What a command saves. Its page is the template that is named for its `command`."""

    format: Literal[1] = 1
    meta: dict[str, Json] = {}
    """Whatever varies from run to run: times, versions, the host."""


class CheckResult(Result):
    command: Literal["check"] = "check"
    seed: int
    effort: Effort
    claims: list[ClaimResult]
    changes: list[Change] | None = None

    def __repr__(self) -> str:
        good = sum(claim.outcome == claim.expected for claim in self.claims)
        return f"<CheckResult {good} of {len(self.claims)} claims as expected>"


class ConvergeResult(Result):
    command: Literal["converge"] = "converge"
    seed: int
    model: str
    runs: list[Run]
    required_error: float | None = None
    confidence: float | None = None
    notices: list[str] = []
    changes: list[Change] | None = None

    def __repr__(self) -> str:
        return f"<ConvergeResult on {self.model}: {self.runs}>"


class PredictedRun(Prediction, NamedRun):
    """What is exact about a run that was not made, beside its prediction."""

    tuning: Tuning | None = None

    def __repr__(self) -> str:
        return f"<PredictedRun {cell(self.name)} (stable: {ANSWERS[self.stable]})>"


class PredictResult(Result):
    command: Literal["predict"] = "predict"
    seed: int
    model: str
    runs: list[PredictedRun]
    notices: list[str] = []

    def __repr__(self) -> str:
        return f"<PredictResult on {self.model}: {self.runs}>"
