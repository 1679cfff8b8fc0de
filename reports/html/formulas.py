"""Text with TeX between dollar signs, as HTML with MathML. It needs no network and no script."""

import html
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring, tostring

from markupsafe import Markup, escape
from math_core import LatexError, LatexToMathML

from tdcheck.reports.text import FORMULA

BREAKS = frozenset("=≤≥<>≠≈→←⇒⟹⇔+−")
LONG = 16
"""A formula of more symbols than this may break across lines."""

_converter = LatexToMathML(fancy_error=False, allow_unreliable_rendering=True)


def typeset(text: str) -> Markup:
    """Everything but the formulas is escaped. A faulty formula stays as it was written.

    >>> print(typeset("if $x$ < 1"))
    if <math><mi>x</mi></math> &lt; 1
    """
    pieces, position = [], 0
    for found in FORMULA.finditer(text):
        pieces += [scripts(text[position : found.start()]), _formula(found)]
        position = found.end()
    return Markup().join([*pieces, scripts(text[position:])])


def scripts(text: str) -> Markup:
    """Plain text, escaped, with the field's few stock indices raised or lowered.

    >>> print(scripts("Π_C η^π, not step_size"))
    Π<sub>C</sub> η<sup>π</sup>, not step_size
    """
    raised = re.sub(r"(?<=[VQTη])\^π", "<sup>π</sup>", str(escape(text)))
    return Markup(re.sub(r"(?<=[Πvq*])_([CQπ])\b", r"<sub>\1</sub>", raised))


def options(text: str) -> Markup:
    """Plain text, escaped, with `code` as code, and each option and its value kept on one line.

    >>> print(options("Try --steps 100: it is < 1."))
    Try <code class="option">--steps 100</code>: it is &lt; 1.
    """
    option = r"--[a-z-]+( &#34;.*?&#34;| \w+(?=:))?"
    marked = re.sub(option, r'<code class="option">\g<0></code>', str(escape(text)))
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", marked))


def _formula(found: re.Match[str]) -> Markup:
    if found[1] is None:
        return Markup("$")
    try:
        mathml = _converter.convert_with_local_state(found[1], displaystyle=False)
        # XML lacks HTML's named characters, such as &ApplyFunction;.
        math = fromstring(
            re.sub(r"&\w+;", lambda name: html.escape(html.unescape(name[0])), mathml)
        )
    except (LatexError, SyntaxError) as error:
        return Markup('<code class="bad-formula" title="{}">{}</code>').format(error, found[0])
    lines = (tostring(line, "unicode", short_empty_elements=False) for line in _lines(math))
    return Markup("<wbr>".join(lines))


def _lines(math: Element) -> Iterator[Element]:
    """Browsers never break a formula, so a long one is cut after its outermost operators."""
    if len("".join(math.itertext())) <= LONG:
        yield math
        return
    line = Element("math")
    for child in math:
        line.append(child)
        if child.tag == "mo" and child.text in BREAKS and len(line) > 1:
            child.set("form", "infix")
            yield line
            line = Element("math")
    if len(line):
        yield line
