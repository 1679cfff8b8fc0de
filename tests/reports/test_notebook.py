"""Records in Jupyter: a real notebook is executed, and its outputs are opened in Chromium."""

import sys

import pytest

from tdcheck.checks.results.records import Displayed
from tdcheck.checks.results.saved import KINDS
from tests.reports.samples import Page, checked, claim, every_outcome
from tests.reports.test_browser import browser  # noqa: F401

SETUP = """
from dataclasses import replace
from tdcheck import checks, theory

@checks.rule("v")
def hasty(U, window, constants, target):
    target[0] = window[0].reward + U[window[0].next, 0]

@checks.rule("v")
def td(U, window, constants, target):
    target[0] = window[0].reward + window[0].discount * U[window[0].next, 0]

walk = theory.load("random-walk", discount="9/10")
walk = replace(walk, states=("<script>", "$x$", *walk.states[2:]), name="</style><b>")
"""
CELLS = {
    "lesson": "checks.explain('isometry')",
    "counterexample": "checks.explain('isometry/as-printed')",
    "proof": "checks.prove_rule(td)",
    "refutation": "checks.prove_rule(hasty)",
    "audit": "checks.audit(lambda rewards: rewards, 'q-learning-target')",
    "check": "(result := checks.check('isometry', effort='quick', jobs=1))",
    "claim": "result.claims[1]",
    "converge": "checks.converge(walk, steps=10, jobs=1)",
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """What each cell displays, by MIME type."""
    nbclient, v4 = pytest.importorskip("nbclient"), pytest.importorskip("nbformat").v4
    folder = tmp_path_factory.mktemp("notebook")
    notebook = v4.new_notebook(cells=[v4.new_code_cell(c) for c in [SETUP, *CELLS.values()]])
    client = nbclient.NotebookClient(notebook, timeout=300, kernel_name="python3")
    kernel = client.create_kernel_manager()
    kernel.ip, kernel.connection_file = "127.0.0.1", str(folder / "kernel.json")
    kernel.kernel_spec.argv[0] = sys.executable
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(folder))
        client.execute(cwd=folder)
    shown = {name: cell.outputs for name, cell in zip(CELLS, notebook.cells[1:], strict=True)}
    assert all([o.output_type for o in found] == ["execute_result"] for found in shown.values())
    return {name: found[0].data for name, found in shown.items()}


@pytest.mark.parametrize(
    ("name", "words", "tag"),
    [
        ("lesson", "Counterexample: The isometry's constant needs a square root", "math"),
        ("counterexample", "The statement below is false", "math"),
        ("proof", "This is proved the mean target of td is its backup", "h3"),
        ("refutation", "This is false, and here is why", "table"),
        ("audit", "The function breaks its contract.", "table"),
        ("check", "All 2 claims came out as expected.", "math"),
        ("claim", "the atoms are 4 apart", "math"),
        ("converge", "<script>", "img"),
    ],
)
def test_a_record_displays_as_a_page(outputs, name, words, tag):
    page = Page(outputs[name]["text/html"])
    assert words in page.text and tag in page.tags and "script" not in page.tags
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert "results.json " not in page.text.replace("results.json has", "")
    if name not in ("proof", "refutation"):
        assert len(outputs[name]["text/plain"]) < 300


def test_styles_cross_the_cell_in_neither_direction(outputs, browser):  # noqa: F811
    host = (
        "<!doctype html><style>.output tbody tr td { color: red; text-align: right }</style>"
        "<div id=host><h1>A</h1><p class='quiet holds badge'>b <a href=#>c</a></p>"
        "<table><tr><td>d</table></div>"
    )
    styles = """() => [...document.querySelectorAll("html, body, #host *")].map((element) => {
        const style = getComputedStyle(element);
        return ["color", "background", "font", "margin", "padding", "color-scheme", "box-sizing"]
            .map((name) => style.getPropertyValue(name));
    })"""
    page = browser.new_page(offline=True, color_scheme="dark")
    page.set_content(host)
    before = page.evaluate(styles)
    cells = "".join(f"<div class=output>{data['text/html']}</div>" for data in outputs.values())
    page.set_content(host + cells)
    assert page.evaluate(styles) == before
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
    colour = "getComputedStyle(document.querySelector('.tdcheck .pairs td')).color"
    dark = page.evaluate(colour)
    page.evaluate("document.body.dataset.jpThemeLight = true")
    assert (dark, page.evaluate(colour)) == ("rgb(227, 231, 235)", "rgb(29, 35, 41)")
    page.close()


@pytest.mark.parametrize("kind", KINDS.values())
def test_every_kind_of_result_displays_as_its_page(kind):
    assert kind._repr_html_ is Displayed._repr_html_


def test_of_many_claims_only_the_unexpected_are_shown():
    result = checked(*(claim(f"c{i}") for i in range(30)), *every_outcome().claims)
    ids = [id for id in Page(result._repr_html_()).ids if id.startswith("claim:")]
    assert ids == ["claim:corollary", "claim:open", 'claim:crash "100%"']
