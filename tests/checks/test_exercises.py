"""Each exercise accepts a right answer, and says what is the matter with plausible wrong ones."""

import json
import re
import sys
from fractions import Fraction as F
from unittest.mock import patch

import numpy as np
import pytest

from tdcheck.checks import exercise_sheet, mark
from tdcheck.checks.counterexamples.witnesses import inputs_of
from tdcheck.checks.exercises.sheet import EXERCISES
from tdcheck.reports.cli.application import main
from tdcheck.theory import InputError

RIGHT = {
    "td_update": """
    target = r if y is None else r + gamma * V[y]
    V[x] += alpha * (target - V[x])
    return V""",
    "harmful_update": """
    moves = [(0, 0.5, 0, None), (0, 0.5, 1, None)]
    return dict(moves=moves, gamma=0, V=[0.5], sampled=1, alpha=0.1)""",
    "consistent_target": """
    return r + gamma * (Q[x][a] if y == x else max(Q[y]))""",
    "categorical_target": """
    out, gap = [0.0] * len(atoms), atoms[1] - atoms[0]
    for atom, mass in zip(atoms, p):
        z = min(max(r + gamma * atom, atoms[0]), atoms[-1])
        for i in range(len(atoms)):
            out[i] += mass * max(0, 1 - abs(z - atoms[i]) / gap)
    return out""",
    "changed_variance": """
    return dict(atoms=[0, 1], law=[(1 / 3, 1)])""",
    "quantile_update": """
    m = len(theta)
    below = [sum(1 for z in following if r + gamma * z < t) / m for t in theta]
    return [theta[i] + alpha * ((2 * i + 1) / (2 * m) - below[i]) for i in range(m)]""",
    "early_projection": """
    return dict(first=[(0, 2 / 3), (3, 1 / 3)], second=[(1, 1)], m=1)""",
    "slow_steps": """
    return dict(step_size="1/sqrt(k+1)")""",
    "euclidean_growth": """
    return dict(moves=[(0, 1, 0, 0), (1, 1, 0, 0)], gamma=0.9, U=[1, 0], V=[0, 0])""",
    "biased_limit": """
    return dict(moves=[(0, 1, 1, 0)], gamma=1 / 2, atoms=[0, 1])""",
}
WRONG_RULES = [
    ("td_update", "gamma * V[y]", "V[y]"),
    ("td_update", "if y is None", "if not y"),
    ("td_update", "(target - V[x])", "target"),
    ("td_update", "target = r if", "target = r + (r == 1234) if"),  # Only the proof finds this.
    ("consistent_target", "y == x", "False"),
    ("consistent_target", "max(Q[y])", "Q[y][a]"),
    ("consistent_target", "max(Q[y])", "max(0, *Q[y])"),
    ("categorical_target", "min(max(r + gamma * atom, atoms[0]), atoms[-1])", "r + gamma * atom"),
    ("categorical_target", " / gap", ""),
    ("categorical_target", "out[i] +=", "out[i] ="),
    ("quantile_update", "z < t", "z <= t"),
    ("quantile_update", "(2 * i + 1) / (2 * m)", "(i + 1) / m"),
    ("quantile_update", "for t in theta", "for t in sorted(theta)"),
    # These need extreme cases: the prover cannot follow them, or they are right at its size.
    ("consistent_target", "max(Q[y])", "max({-999, *Q[y]})"),
    ("consistent_target", "max(Q[y])", "max(Q[y][:5])"),
    ("consistent_target", "max(Q[y])", "max(Q[y], key=float)"),
    ("quantile_update", "+ alpha *", "+ max(alpha, (m > 2) / 20) *"),
    ("categorical_target", "r + gamma * atom", "min(r + gamma * atom, 100)"),
    ("categorical_target", "mass * max", "(round(mass, 9) != 0) * mass * max"),
    ("quantile_update", "r + gamma * z < t", "float(r + gamma * z) < float(t)"),
]
NO_COUNTEREXAMPLES = [
    ("harmful_update", "V=[0.5]", "V=[0]", "2/5", "1/2"),
    ("changed_variance", "(1 / 3, 1)", "(0, 0.5), (1, 0.5)", "1/4", "1/4"),
    ("early_projection", "(0, 2 / 3), (3, 1 / 3)", "(0, 1)", ["0"], ["0"]),
    ("slow_steps", "1/sqrt(k+1)", "1/(k+1)", "finite", "finite"),
    ("euclidean_growth", "0.9", "0.5", "1/2", "1"),
    ("biased_limit", "[0, 1]", "[0, 1, 2]", ["2"], ["2"]),
]
NOT_ACCEPTED = [
    ("td_update", "return V", "return V[x]", "a list of numbers"),
    ("td_update", "return V", "pass", "returned None"),
    ("td_update", "return V", "return [float(v) for v in V]", "only exact numbers"),
    ("consistent_target", "return r", "return [r] or r", "one number"),
    ("harmful_update", "alpha=0.1", "alpha=3", "alpha must lie in"),
    ("harmful_update", "(0, 0.5, 1, None)", "(0, 0.6, 1, None)", "sum to 1"),
    ("harmful_update", "0.5, 0, None), (0, 0.5", "1, 0, None), (0, 0", "positive"),
    ("harmful_update", "sampled=1", "sampled=2", "from 0 to 1"),
    ("harmful_update", "V=[0.5]", "V=0.5", "V must be a list"),
    ("harmful_update", "V=[0.5]", "V=...", "V is not filled in"),
    ("harmful_update", "gamma=0, ", "", "must return dict"),
    ("changed_variance", "(1 / 3, 1)", "(0, 0.5), (2, 0.5)", "between the first atom"),
    ("changed_variance", "(1 / 3, 1)", "(0.5, 2), (0, -1)", "positive"),
    ("changed_variance", "[0, 1]", "[0, 1, 3]", "even steps"),
    ("changed_variance", "[(1 / 3, 1)]", "[1 / 3, 1]", "value, probability"),
    ("early_projection", "m=1", "m=0", "m must be"),
    ("early_projection", "(1, 1)", "(1, 0.5)", "sum to 1"),
    ("slow_steps", "1/sqrt(k+1)", "1/2", "cubes"),
    ("slow_steps", "1/sqrt(k+1)", "2/sqrt(k+1)", r"lie in \[0, 1\]"),
    ("slow_steps", "1/sqrt(k+1)", "1/sqrt(k)", r"lie in \[0, 1\]"),
    ("slow_steps", "1/sqrt(k+1)", "1/(k+1)^2", "infinite sum"),
    ("slow_steps", '"1/sqrt(k+1)"', "lambda k: 1 / (k + 1)", "must be text"),
    ("euclidean_growth", "0.9", "2", "gamma must lie"),
    ("euclidean_growth", "(1, 1, 0, 0)", "(1, 1, 0, 2)", "state 2 has no moves"),
    ("euclidean_growth", "U=[1, 0]", "U=[1]", "one value for each state"),
    ("biased_limit", "(0, 1, 1, 0)", "(0, 1, 5, None)", "every reward must lie"),
    ("biased_limit", "1 / 2", "1", "gamma must lie"),
]


@pytest.fixture
def filled(tmp_path):
    """The printed sheet, with these bodies in place of its blanks."""

    def fill(**bodies):
        text = exercise_sheet()
        for name, body in bodies.items():
            text = re.sub(rf'(?s)(def {name}\(.*?""")\n    return [^\n]*', rf"\1{body}", text)
        (tmp_path / "sheet.py").write_text(text)
        return tmp_path / "sheet.py"

    return fill


def altered(filled, name, old, new):
    assert old in RIGHT[name]
    marks = mark(filled(**{name: RIGHT[name].replace(old, new)}))
    return next(each for each in marks.marks if each.name == name)


def test_a_blank_sheet_has_ten_exercises_in_order_and_none_is_attempted(filled):
    marks = mark(filled())
    assert [each.verdict for each in marks.marks] == ["not attempted"] * 10
    assert (marks.score, marks.status) == (0, 3)
    sections = [int(exercise.section.partition(".")[2]) for exercise in EXERCISES]
    assert sections == sorted(sections)


def test_the_right_answers_are_right_and_the_rules_are_proved(filled):
    marks = mark(filled(**RIGHT))
    assert {each.name: each.verdict for each in marks.marks} == dict.fromkeys(RIGHT, "right")
    assert marks.status == 0
    assert sum(each.reason.startswith("Proved") for each in marks.marks) == 4


@pytest.mark.parametrize(("name", "old", "new"), WRONG_RULES)
def test_a_wrong_rule_gets_an_input_and_both_values(filled, name, old, new):
    found = altered(filled, name, old, new)
    assert found.verdict == "wrong" and found.witness.left != found.witness.right
    exercise = next(each for each in EXERCISES if each.name == name)
    right = exercise.function(**inputs_of(found.witness))
    assert found.witness.right == (list(map(str, right)) if type(right) is list else str(right))


@pytest.mark.parametrize(("name", "old", "new", "left", "right"), NO_COUNTEREXAMPLES)
def test_an_input_on_which_the_statement_holds_shows_both_sides(
    filled, name, old, new, left, right
):
    found = altered(filled, name, old, new)
    assert (found.verdict, found.witness.left, found.witness.right) == ("wrong", left, right)


@pytest.mark.parametrize(("name", "old", "new", "reason"), NOT_ACCEPTED)
def test_an_invalid_answer_is_not_accepted(filled, name, old, new, reason):
    found = altered(filled, name, old, new)
    assert found.verdict == "not accepted" and re.search(reason, found.reason)


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("    return V[99]", "IndexError"),
        ("    return (V", "SyntaxError"),
        ("  return V", "IndentationError"),
        ("    raise SystemExit(0)", "SystemExit"),
        ("    while V: r = 0", "TimeoutError"),
        ("print(undefined)", "NameError"),
    ],
)
def test_a_crash_costs_its_own_mark_and_names_its_line(filled, line, error):
    sheet = filled(td_update=f"\n{line}", biased_limit=RIGHT["biased_limit"])
    number = sheet.read_text().splitlines().index(line) + 1
    first, *_, last = mark(sheet).marks
    assert (first.verdict, last.verdict) == ("error", "right")
    assert first.reason.startswith(f"line {number}: {error}")


def test_other_parameters_are_an_error_at_their_line():
    def td_update(V):
        return V

    (found,) = mark(td_update).marks
    assert found.reason.startswith(f"line {td_update.__code__.co_firstlineno}: keep the sheet's")


def test_a_rule_that_is_answered_in_part_is_not_right(filled):
    assert altered(filled, "td_update", "return V", "return V if y else ...").verdict != "right"


def test_a_rule_that_the_prover_cannot_follow_says_so(filled):
    found = altered(filled, "consistent_target", "max(Q[y])", "max(set(Q[y]))")
    assert found.verdict == "right" and "Proved" not in found.reason


def test_a_rule_may_assert_its_ranges_and_print_decimals(filled):
    check = "assert 0 < alpha <= 1 and 0 <= gamma < 1; return V"
    assert altered(filled, "td_update", "return V", check).reason.startswith("Proved")
    assert (
        altered(filled, "td_update", "return V", "print('{:.2f}'.format(r)); return V").verdict
        == "right"
    )


def test_numpy_integers_that_overflow_on_extreme_cases_cost_no_mark():
    def quantile_update(theta, following, r, gamma, alpha):
        m, below = len(theta), np.searchsorted(sorted(r + gamma * z for z in following), theta)
        return [theta[i] + alpha * F(2 * i + 1 - 2 * below[i], 2 * m) for i in range(m)]

    assert mark(quantile_update).score == 1


def test_a_notebook_marks_one_function_or_all_its_names():
    def changed_variance():
        return {"atoms": np.arange(2), "law": [(1 / 3, F(1))]}

    assert [each.verdict for each in mark(changed_variance).marks] == ["right"]
    marks = mark(locals())
    assert repr(marks) == "<Marks 1 of 10 right>"
    assert "the variance after: 2/9" in marks._repr_html_()


def test_a_sheet_saved_on_windows_gets_the_same_marks(filled):
    sheet = filled(biased_limit=RIGHT["biased_limit"], td_update="\n    return (")
    clean = mark(sheet)
    sheet.write_text(sheet.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert mark(sheet) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "no answer to mark"), ("x = 1".encode("utf-16"), "UTF-8"), (b"import nope", "line 1")],
)
def test_a_file_that_is_no_sheet_is_refused(tmp_path, content, message):
    (tmp_path / "sheet.py").write_bytes(content)
    with pytest.raises(InputError, match=message):
        mark(tmp_path / "sheet.py")


def test_the_command_keeps_what_an_answer_prints_out_of_its_json(filled, capsys):
    sheet = filled(td_update="\n    print(V)\n    return V")
    words = ["tdcheck", "exercises", str(sheet), "--json"]
    with patch.object(sys, "argv", words), pytest.raises(SystemExit) as stopped:
        main()
    assert stopped.value.code == 1
    assert json.loads(capsys.readouterr().out)["marks"][0]["verdict"] == "wrong"
