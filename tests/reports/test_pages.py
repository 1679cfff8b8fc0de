from math import inf
from urllib.parse import unquote

import pytest

from tdcheck.checks.audits.auditing import audit
from tdcheck.checks.results.records import Band, Change, Checkpoint, Evidence
from tdcheck.checks.results.saved import read_result
from tdcheck.reports.files import write_report
from tdcheck.reports.html.rendering import render
from tests.reports.samples import NAMES, UNREACHED, Page, checked, claim, converged, every_outcome


def read(result):
    """The page, which must stand alone, with no dead link and no script but its own."""
    html, files = render(result)
    page = Page(html)
    assert page.tags.count("script") == 1
    assert len(set(page.ids)) == len(page.ids)
    known = {"results.json", *(f"#{id}" for id in page.ids), *(f"figures/{name}" for name in files)}
    assert {unquote(link) for link in page.links if not link.startswith("data:")} <= known
    return page.text, files


@pytest.mark.parametrize(
    ("outcomes", "headline"),
    [
        (["holds", "holds"], "All 2 claims came out as expected."),
        (["holds", "inconclusive"], "Nothing failed, but 1 claim is inconclusive."),
        (["refuted", "error", "inconclusive"], "2 of 3 claims did not come out as expected."),
    ],
)
def test_the_headline_follows_the_outcomes(outcomes, headline):
    assert headline in read(checked(*(claim(f"c{i}", o) for i, o in enumerate(outcomes))))[0]


def test_a_regression_is_in_the_headline():
    change = Change(subject="a", what="The scope shrank.", regression=True)
    text, _ = read(checked(claim("a"), changes=[change]))
    assert "came out as expected. 1 regression against the baseline." in text
    assert "a The scope shrank." in text


def test_a_claim_shows_its_steps_witness_and_correction():
    text, _ = read(every_outcome())
    assert "proved 1. a=a (a book)" in text and "cited 2. a=a (a book)" in text
    assert "1/3 ≈ 0.333333" in text and " and ".join(NAMES) in text
    assert "Correction It is 1/3." in text[text.rindex("Slips in the sources") :]
    assert r"$\frac{1}$" in text and r"ValueError: \x1b[0m <b>" in text


@pytest.mark.parametrize("outcome", ["refuted", "inconclusive", "holds", "error"])
def test_a_statement_is_called_false_only_once_it_is_refuted(outcome):
    text, _ = read(checked(claim("a"), claim("a/b", outcome, "refuted")))
    assert ("The statement below is false" in text) == (outcome == "refuted")


def test_all_the_runs_of_a_claim_share_one_figure():
    runs = [
        Evidence(kind="statistical", scope="", outcome="holds", check=f"run {i}", run=run)
        for i, run in enumerate(converged().runs * 3)
    ]
    text, files = read(checked(claim("a/b", evidence=runs)))
    assert files.keys() == {"a-b-error.svg", "a-b-error.csv"}
    assert all(f">run {i}<" in files["a-b-error.svg"] for i in range(9))
    assert text.count("Hypotheses and tests") == 9


def test_a_convergence_page_answers_in_order_and_keeps_names_as_text():
    text, files = read(converged())
    questions = ["guaranteed, and by what?", "2. To what?", "run agree with theory?", "How fast?"]
    places = [text.rindex(question) for question in questions]
    assert places == sorted(places)
    assert f"left out of the error: state {UNREACHED} " in text
    assert all(run.finding in text and run.limit.approximation in text for run in converged().runs)
    assert all(name in text and f",{name}" not in files["limit-ctd.csv"] for name in NAMES)
    assert all(f">state {name}<" in files["limit-qtd.svg"] for name in ["&lt;script&gt;", "$x$"])
    assert "exact bias" in files["bias-and-noise.csv"]


def test_the_headline_says_when_a_run_that_agrees_may_not_converge():
    def page(**changes):
        runs = [converged().runs[0].model_copy(update={"agrees": True, **changes})]
        return read(converged().model_copy(update={"runs": runs}))[0]

    assert "theory. It is not guaranteed to converge." in page(guaranteed=False, stable=True)
    unstable = page(guaranteed=False, stable=False)
    assert "theory. It has an unstable mean update." in unstable
    assert "Covered by the theorem" not in unstable


def test_a_run_that_diverged_is_drawn_and_saved(tmp_path):
    run = converged().runs[0]
    points = [Checkpoint(step=k, error=Band(low=inf, median=inf, high=inf)) for k in (0, 1, 2)]
    faults = {"checkpoints": points, "estimate": {name: [inf] for name in NAMES}, "agrees": False}
    runs = [run.model_copy(update=faults | {"meets_requirement": False})]
    result = converged().model_copy(update={"runs": runs, "required_error": 0.1})
    text = Page(write_report(result, tmp_path).read_text("utf-8")).text
    assert "The run disagrees with theory. It misses the required error of 0.1." in text
    assert "∞ to ∞" in text
    assert read_result(tmp_path) == result


def test_an_audit_shows_its_witness():
    result = audit(lambda rewards: rewards, "q-learning-target")
    text, _ = read(result)
    assert "The function breaks its contract." in text
    assert result.witness.detail in text and "q_next" in text
