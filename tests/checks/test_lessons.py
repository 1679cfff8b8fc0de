"""Every claim can be taught, and its script runs on the public API and reaches its verdict."""

import ast
from fractions import Fraction as F
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from tdcheck.checks import claim, claims, explain
from tdcheck.checks.evidence.explain.excerpts import Excerpt
from tdcheck.checks.evidence.explain.literals import literal
from tdcheck.checks.evidence.explain.scripts import script
from tdcheck.theory import InputError, Normal, load, state_chain
from tests.checks.convergence.conftest import one_trial_of_advice  # noqa: F401

OWN = Path(__file__).parents[2] / "examples" / "own_claims.py"
MINE = '''
from fractions import Fraction
from tdcheck.checks import claim, at_most
from tdcheck.checks.strategies import cases, rationals

LIMIT, UNUSED = 3, 4

def x():
    """A global that a parameter shadows."""

def small(x):
    return at_most(x, LIMIT)

@claim("wrong")
def wrong(trial):
    yield trial.for_all(small, "numbers", cases(x=rationals()))

@claim("wrong/stale", expected="refuted")
def stale(trial):
    yield trial.refute(small, "one", x=Fraction(1))

@claim("plainly-false", expected="refuted")
def plainly_false(trial):
    yield trial.example(small, "one", x=Fraction(4))

@claim("inner")
def inner(trial):
    yield trial.example(lambda y: small(y), "one", y=1)

@claim("crash")
def crash(trial):
    yield trial.refute(small, "one", z=1)
'''


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path / "mine.py"


def verdict(text):
    namespace = {"__name__": __name__}
    exec(compile(text, "script.py", "exec"), namespace)
    return namespace["verdict"]


@pytest.mark.parametrize("claim", claims(), ids=str)
def test_the_script_reaches_the_expected_verdict(claim):
    text = script(claim.id)
    body = ast.parse(text).body
    for node in (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom)):
        assert not any(alias.name.startswith("_") for alias in node.names)
    defined = [node.name for node in body if isinstance(node, ast.FunctionDef)]
    assert len(defined) == len(set(defined))
    assert verdict(text) == claim.statement.expected


@pytest.mark.parametrize("claim", claims(file=OWN), ids=str)
def test_the_example_claims_are_as_expected(claim):
    claim.verify("quick")
    assert explain(claim.id, file=OWN).as_expected


def test_a_script_computes_its_verdict():
    text = script("thm-6.12/step-above-one")
    assert verdict(text.replace("alpha=F(2)", "alpha=F(1, 2)")) == "holds"


def test_a_script_holds_only_what_it_needs_and_shows_a_failing_case(mine):
    text = script("wrong", file=mine)
    assert "def x" not in text and "strategies" not in text
    assert verdict(text) == "refuted"


def test_an_inner_check_is_run_through_its_whole_claim(mine):
    assert verdict(script("inner", file=mine)) == "holds"


def test_each_counterexample_stands_under_the_hypothesis_that_it_drops():
    lesson = explain("thm-6.12")
    by_text = {each.text: each for each in lesson.hypotheses}
    (step,) = by_text["steps are at most 1"].counterexamples
    assert (step.id, step.witness.right) == ("thm-6.12/step-above-one", ["-1", "2"])
    assert "thm-6.9/unvisited-state" in [c.id for h in lesson.hypotheses for c in h.elsewhere]
    assert [each.id for each in lesson.near_misses] == ["thm-6.12/true-distribution"]


@pytest.mark.parametrize("id", ["thm-6.9", "thm-6.10", "thm-6.12"])
def test_no_hypothesis_of_the_three_theorems_is_left_bare(id):
    """Another claim's counterexample counts only where a remark says why it applies."""
    lesson = explain(id)
    assert lesson.as_expected and len(lesson.hypotheses) >= 5
    for each in lesson.hypotheses:
        borrowed = each.elsewhere and all(other.id in each.remark for other in each.elsewhere)
        needless = each.remark.startswith("There is no counterexample: ") and not each.elsewhere
        assert each.counterexamples or borrowed or needless, each.text


def test_a_remark_must_be_on_an_assumption():
    with pytest.raises(InputError, match="does not assume"):
        claim("typo", assumptions=["a"], remarks={"b": "why"})(lambda trial: (yield))


def test_a_counterexample_that_no_longer_works_is_not_shown_as_one(mine):
    assert not explain("wrong/stale", file=mine).as_expected
    assert not explain("wrong", file=mine).as_expected


def test_a_claim_that_is_refuted_by_ordinary_evidence_shows_that_witness(mine):
    assert explain("plainly-false", file=mine).witness.left == "4"
    assert verdict(script("plainly-false", file=mine)) == "refuted"


@pytest.mark.parametrize(
    ("id", "message"), [("wrongg", "Did you mean wrong"), ("crash", "crashes: TypeError")]
)
def test_mistakes_get_one_message(mine, id, message):
    with pytest.raises(InputError, match=message):
        explain(id, file=mine)


@pytest.mark.parametrize(
    "value",
    [
        [F(-1, 3)] * 40,
        {'a "b"\n': (1,), "": (), "c": [("a b c",)] * 30, "d": (list(range(50)),)},
        Normal(F(0), F(2)),
        np.int64(3),
        load("maximization-bias"),
        load("random-walk,states=3"),
        state_chain(load("cliffs", policy="safe")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_literal_reads_back(value):
    excerpt, namespace = Excerpt(), {}
    text = literal(value, excerpt.take)
    exec(f"{excerpt.header()}\nvalue = {text}", namespace)
    assert namespace["value"] == value


def test_a_script_says_which_version_wrote_it():
    assert f"# Written by tdcheck {version('tdcheck')}." in script("isometry/as-printed")
