"""A lesson in the terminal."""

import shlex
from pathlib import Path

from tdcheck.checks.evidence.explain.lessons import Assumption, Counterexample, Lesson
from tdcheck.checks.results.records import Statement, Witness
from tdcheck.reports.terminal.console import say
from tdcheck.reports.terminal.summaries import BAD, GOOD, UNSURE, show_witness
from tdcheck.reports.terminal.tex import readable

STYLES = {"proved": GOOD, "cited": "dim", "failed": BAD, "unknown": UNSURE}


def show_lesson(lesson: Lesson, file: Path | None) -> None:
    claim = lesson.claim
    say((f"{claim.id}: {readable(claim.heading)}", "bold"))
    if claim.source:
        say((claim.source, "dim"))
    if claim.expected == "holds":
        _section("Statement", claim.statement)
    elif lesson.witness:
        _section("This statement is false", claim.statement)
    else:
        _section("This statement was expected to be false", claim.statement)
    _section("Idea" if claim.expected == "holds" else "Why", claim.idea)
    _section("The hypothesis that it lacks", claim.drops)
    _section("Rests on", *(f"{used.id}: {used.heading}" for used in lesson.rests_on))
    if lesson.steps:
        _heading("What is proved")
    for step in lesson.steps:
        text = readable(step.statement), (f" [{readable(step.by)}]", "dim")
        say(*text, label=(f"{step.status:<8}", STYLES[step.status]), indent=2)
    if lesson.hypotheses:
        _heading("Hypotheses")
    for number, hypothesis in enumerate(lesson.hypotheses, 1):
        _show_hypothesis(number, hypothesis)
    if claim.expected == "refuted":
        _heading("Witness")
        _show_worked(lesson.witness, indent=2)
    _section("Correction", claim.correction)
    for each in lesson.near_misses:
        _heading("What it does not say")
        _show_counterexample(each, indent=2)
    named = shlex.join([claim.id, *(["--claims", str(file)] if file else [])])
    _heading("Next")
    say(f"tdcheck check {named}", ("  # gathers the evidence", "dim"), indent=2, whole=True)
    say(f"tdcheck explain {named} --script", ("  # a file to run", "dim"), indent=2, whole=True)


def _heading(text: str) -> None:
    say()
    say((text, "bold cyan"))


def _section(heading: str, *paragraphs: str) -> None:
    if any(paragraphs):
        _heading(heading)
        for text in paragraphs:
            say(readable(text), indent=2)


def _show_hypothesis(number: int, hypothesis: Assumption) -> None:
    say((readable(hypothesis.text), "bold"), label=f"{number}. ", indent=2)
    if hypothesis.remark:
        say(readable(hypothesis.remark), indent=5)
    for each in hypothesis.counterexamples:
        say()
        _show_counterexample(each, indent=5)
        say()
    if hypothesis.counterexamples:
        return
    for other in hypothesis.elsewhere:
        say(*_named(other), label="Why another claim needs it: ", indent=5)
        if other.idea:
            say(readable(other.idea), indent=17)


def _named(statement: Statement) -> tuple[str, tuple[str, str]]:
    return readable(statement.title), (f" ({statement.id})", "dim")


def _show_counterexample(each: Counterexample, indent: int) -> None:
    say(
        *_named(each),
        label="Why it is needed: " if each.drops else "Counterexample: ",
        indent=indent,
    )
    for label, text in ("False: ", each.statement), ("Why:   ", each.idea):
        if text:
            say(readable(text), label=(label, "dim"), indent=indent)
    _show_worked(each.witness, indent + 7)
    if each.correction:
        say(readable(each.correction), label=("Correction: ", "dim"), indent=indent)


def _show_worked(witness: Witness | None, indent: int) -> None:
    if witness is None:
        say(("No counterexample was found, although one was expected.", BAD), indent=indent)
    else:
        show_witness(witness, indent)
