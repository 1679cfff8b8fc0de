import json
import re
from fractions import Fraction as F

import pytest
from typer.testing import CliRunner

from tdcheck.reports.cli.application import application
from tdcheck.reports.terminal.solutions import lines
from tdcheck.theory.errors import InputError
from tdcheck.theory.solving import solve
from tests.theory.fixed_points.generated import mdp


def run(line):
    result = CliRunner().invoke(application(), ["solve", *line.split()], catch_exceptions=False)
    return result.stdout


def test_a_decimal_stands_beside_each_fraction():
    assert re.search(r"^A +0\.166667 +1/6$", run("random-walk"), re.MULTILINE)


def test_json_is_all_that_is_printed():
    result = json.loads(run("random-walk --for categorical --atoms 2 --support -1 1 --json"))
    assert (result["format"], result["support"]) == (1, ["-1", "1"])
    assert result["values"]["A"] == ["5/12", "7/12"]


def test_the_discount_may_be_a_symbol():
    assert re.search(
        r"^C +-gamma\*\*2/\(2\*\(3\*gamma\*\*2 - 4\)\)$", run("random-walk --discount gamma"), re.M
    )


def test_quantiles_show_both_ends():
    table = run("random-walk --discount 0.9 --for quantile --atoms 1")
    assert re.search(r"^D +1/2 +0 +0 +0\.9 +9/10$", table, re.MULTILINE)


def test_the_stated_error_covers_the_numbers_shown():
    table = run("random-walk --enclose")
    error = F(re.search(r"within (\S+)", table)[1])
    shown = re.findall(r"^[A-E] +(\S+)$", table, re.MULTILINE)
    assert [abs(F(text) - F(i, 6)) <= error for i, text in enumerate(shown, 1)] == [True] * 5


@pytest.mark.parametrize("options", ["--for q-star", "--discount gamma"])
def test_a_policy_that_cannot_apply_is_refused(options):
    with pytest.raises(InputError, match="policy"):
        run(f"random-walk --policy optimal {options}")


def test_long_fractions_wait_for_full():
    solution = solve(mdp("1/2", a={"go": [(1, F(1, 3**10000), None)]}))
    assert max(map(len, lines(solution))) < 80
    assert max(map(len, lines(solution, full=True))) > 4772
    assert len(solution.to_json()["values"]["a"]) == 4774


def test_control_characters_in_names_stay_text():
    solution = solve(mdp("1/2", **{"\x1b[2J": {"go\n": [(1, 1, None)]}}), "q-star")
    assert all(line.isprintable() for line in lines(solution))
