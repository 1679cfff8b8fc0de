"""The exercises in the order of the chapter, and the sheet that sets them."""

import inspect
import textwrap

from tdcheck.checks.exercises import rules, statements
from tdcheck.checks.exercises.kinds import Exercise, StatementToBreak

EXERCISES: list[Exercise] = [
    rules.TD_UPDATE,
    StatementToBreak("6.1", "A small step can do harm", statements.harmful_update),
    rules.CONSISTENT_TARGET,
    rules.CATEGORICAL_TARGET,
    StatementToBreak("6.3", "What the projection does to the spread", statements.changed_variance),
    rules.QUANTILE_UPDATE,
    StatementToBreak("6.4", "Quantiles of a mixture", statements.early_projection),
    StatementToBreak("6.6", "Steps that shrink too slowly", statements.slow_steps),
    StatementToBreak("6.9", "Why the proof uses the sup norm", statements.euclidean_growth),
    StatementToBreak("6.10", "The mean of CTD's limit", statements.biased_limit),
]

HEADER = """\
# Exercises on incremental algorithms. Replace each `...`, and mark your answers with
#
#     tdcheck exercises THIS_FILE.py
#
# Keep the names of the functions, and the lines that begin with `# %%`.
# Marking is exact. In this file it reads 0.1 and 1 / 3 as fractions; in a notebook, write
# Fraction(1, 3) in a rule. Use lists, and no arrays of floats.
# A rule is given 0 <= gamma < 1 and 0 < alpha <= 1. Its other numbers may have any size.
#
# To break a statement, give an input that meets its hypotheses but not its conclusion.
# A law is a list of (value, probability), as in [(0, 1 / 4), (2, 3 / 4)].
# A chain is a discount `gamma` in [0, 1) and a list `moves` of (state, probability, reward, next
# state), as in [(0, 1, 5, 1), (1, 1 / 2, 0, 0), (1, 1 / 2, 3, None)]. States count from 0, and
# None ends the episode.

from fractions import Fraction
"""
CELL = '''

# %% {number}. {name}: {title} (section {section})
def {name}({parameters}):
    """
{task}
    """
    return {blank}
'''


def text() -> str:
    cells = []
    for number, exercise in enumerate(EXERCISES, 1):
        task = textwrap.fill(" ".join((inspect.getdoc(exercise.function) or "").split()), 84)
        parameters, blank = exercise.blank()
        cells.append(
            CELL.format(
                number=number,
                name=exercise.name,
                title=exercise.title,
                section=exercise.section,
                parameters=parameters,
                task=textwrap.indent(task, "    "),
                blank=blank,
            )
        )
    return HEADER + "".join(cells)
