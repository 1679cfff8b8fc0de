"""Step sizes as text, read into a tree without `eval`, and their certified values.

`k` counts all earlier updates and `n` the earlier updates of this entry, both from 0.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import NamedTuple, TypeAlias, TypeVar

from tdcheck.theory.errors import InputError, LimitError, ScheduleError
from tdcheck.theory.exact.intervals import Real, UndefinedError, apply, ends, precision
from tdcheck.theory.notebook import Summarised, Summary

MAX_LENGTH = 1000
MAX_DEPTH = 64
MAX_EXPONENT = 1000  # Of a number written like 1e-3.
PRECISION = 128  # Bits.
FUNCTIONS = ("log", "exp", "sqrt", "floor", "ceil", "min", "max", "abs", "sin", "cos")


class Node(NamedTuple):
    """`op` is one of + - * / ^ neg or a function. min and max have two arguments."""

    op: str
    args: "tuple[Tree, ...]"


Tree: TypeAlias = Fraction | str | Node
V = TypeVar("V")


@dataclass(frozen=True)
class Schedule(Summarised):
    """A step size as a function of k and n. Rational constants in `tree` are already folded."""

    text: str
    tree: Tree
    variables: frozenset[str]

    def __str__(self) -> str:
        return self.text

    def bounds(self, k: int, n: int) -> tuple[Fraction, Fraction]:
        """Bounds on the step, which are equal where it is a rational of up to 12,000 bits.

        >>> parse("(n+1)^-0.5").bounds(k=10, n=3)
        (Fraction(1, 2), Fraction(1, 2))
        """
        where = f"the step size {self.text} at k = {k}, n = {n}"
        for bits in (PRECISION, 1024, 8192):
            try:
                with precision(bits):
                    value = evaluate(self.tree, Fraction(int(k)), Fraction(int(n)))
                    low, high = ends(value)
            except UndefinedError as error:
                raise ScheduleError(f"{where} is undefined: {error}. {_FROM_ZERO}") from None
            if value < 0:
                raise ScheduleError(f"{where} is negative. Wrap it in max(0, ...) to stop at 0.")
            if isinstance(low, Fraction) and high <= low + low / 2**80:
                break
        if isinstance(low, float) or isinstance(high, float):
            raise ScheduleError(f"{where} is undefined, or too large to evaluate.")
        return low, high

    def __repr__(self) -> str:
        return f"parse({self.text!r})"

    def summary(self) -> Summary:
        def step(k: int) -> Fraction | str:
            try:
                return self.bounds(k, k)[0]
            except InputError:
                return "undefined"

        counts = [0, 1, 2, 3, 4, 10, 100, 1000]
        return Summary(f"α = {self}", ["k = n", *map(str, counts)], [["α", *map(step, counts)]])


def parse(text: str | Schedule) -> Schedule:
    """Read a step size. Decimals are exact, and `^` or `**` binds tighter than a sign.

    >>> parse("(k+1)^-0.7").tree
    Node(op='^', args=(Node(op='+', args=('k', Fraction(1, 1))), Fraction(-7, 10)))
    """
    if isinstance(text, Schedule):
        return text
    if len(text) > MAX_LENGTH:
        raise LimitError(f"a step size may have {MAX_LENGTH:,} characters, not {len(text):,}.")
    text = " ".join(text.split())
    try:
        tree = _Parser(text).whole()
    except (ScheduleError, UndefinedError) as error:
        raise ScheduleError(f"cannot read the step size {text!r}: {error}.") from None
    return Schedule(text, tree, variables(tree))


def variables(tree: Tree) -> frozenset[str]:
    if isinstance(tree, Node):
        return frozenset().union(*map(variables, tree.args))
    return frozenset([tree] if isinstance(tree, str) else [])


def size(tree: Tree) -> int:
    """The number of operations."""
    return 1 + sum(map(size, tree.args)) if isinstance(tree, Node) else 0


def fold(tree: Tree, operation: Callable[..., V], leaf: Callable[[Fraction | str], V]) -> V:
    """The value of the tree in any arithmetic, given `operation(op, *values)` and its leaves."""
    if isinstance(tree, Node):
        return operation(tree.op, *[fold(arg, operation, leaf) for arg in tree.args])
    return leaf(tree)


def evaluate(tree: Tree, k: Real, n: Real) -> Real:
    """The value of the tree, at the current precision."""
    values = {"k": k, "n": n}
    return fold(tree, apply, lambda x: values[x] if isinstance(x, str) else x)


def node(op: str, *args: Tree) -> Tree:
    """`Node(op, args)`, or its value where that is a rational constant."""
    numbers = [arg for arg in args if isinstance(arg, Fraction)]
    if len(numbers) == len(args) and isinstance(value := apply(op, *numbers), Fraction):
        return value
    return Node(op, args)


def substituted(tree: Tree, name: str, other: Tree) -> Tree:
    """The tree with `other` in the place of a variable."""
    return fold(tree, node, lambda leaf: other if leaf == name else leaf)


_FROM_ZERO = "k and n count from 0, so write 1/(n+1) for 1/n."
_TOO_DEEP = f"it nests more than {MAX_DEPTH} operations; simplify it"
_NUMBER = r"(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE]([-+]?[0-9]+))?"
_TOKEN = re.compile(rf"{_NUMBER}|[A-Za-z_][A-Za-z_0-9.]*|//|\S")
_TYPOGRAPHY = str.maketrans("−–×·⋅∗÷", "--****/")
_ADVICE = {
    "t i step steps K N": "use k for all earlier updates, or n for those of this entry",
    "ln": "write log, which is the natural logarithm",
    "log2 log10 lg": "write log(x)/log(2) or log(x)/log(10)",
    "pow power ² ³": "write a power as x^y",
    "e": "write exp(1) for e, and exp(x) for e^x",
    "pi π": "write it as a decimal, such as 3.14159",
    "// int round": "write floor(x/y) to round down",
    "%": "write x - y*floor(x/y) for a remainder, and 0.05 for 5%",
    "√": "write sqrt(x)",
    "[ ] { }": "use round brackets",
    "= alpha α": "give only the right-hand side, such as 1/(n+1)",
    ",": "a decimal takes a point, as in 0.1, and a large number takes no commas",
}


def _depth(tree: Tree) -> int:
    return 1 + max(map(_depth, tree.args)) if isinstance(tree, Node) else 0


def _unexpected(token: str) -> ScheduleError:
    if not token:
        return ScheduleError("it ends where a number, k or n should follow")
    advice = next((advice for keys, advice in _ADVICE.items() if token in keys.split()), None)
    if (name := token.rpartition(".")[2].lower()) in FUNCTIONS:
        advice = f"write {name}"
    advice = advice or f"a step size is made of numbers, k, n, + - * / ^ and {', '.join(FUNCTIONS)}"
    return ScheduleError(f"{token!r} is not expected here; {advice}")


class _Parser:
    """Recursive descent, with one method for each level of precedence."""

    def __init__(self, text: str) -> None:
        plain = text.translate(_TYPOGRAPHY).replace("**", "^")
        self.tokens = ["", *reversed([match[0] for match in _TOKEN.finditer(plain)])]
        self.nesting = 0

    def take(self, *tokens: str) -> str | None:
        return self.tokens.pop() if self.tokens[-1] in tokens else None

    def expect(self, wanted: str) -> None:
        token = self.tokens.pop()
        if token == wanted:
            return
        if token in ("", ")"):
            raise ScheduleError("its brackets do not match")
        if token in ("(", "k", "n", *FUNCTIONS) or re.fullmatch(_NUMBER, token):
            raise ScheduleError(f"an operator is missing before {token!r}; write 2*n, not 2n")
        raise _unexpected(token)

    def build(self, op: str, *args: Tree) -> Tree:
        tree = node(op, *args)
        if _depth(tree) > MAX_DEPTH:
            raise ScheduleError(_TOO_DEEP)
        return tree

    def whole(self) -> Tree:
        tree = self.sum()
        self.expect("")
        return tree

    def sum(self) -> Tree:
        tree = self.product()
        while op := self.take("+", "-"):
            tree = self.build(op, tree, self.product())
        return tree

    def product(self) -> Tree:
        tree = self.signed()
        while op := self.take("*", "/"):
            tree = self.build(op, tree, self.signed())
        return tree

    def signed(self) -> Tree:
        self.nesting += 1
        if self.nesting > MAX_DEPTH:
            raise ScheduleError(_TOO_DEEP)
        if sign := self.take("+", "-"):
            tree = self.signed() if sign == "+" else self.build("neg", self.signed())
        else:
            tree = self.atom()
            if self.take("^"):
                tree = self.build("^", tree, self.signed())
        self.nesting -= 1
        return tree

    def atom(self) -> Tree:
        token = self.tokens.pop()
        if token in ("k", "n"):
            return token
        if token in FUNCTIONS:
            return self.call(token)
        if token == "(":
            tree = self.sum()
            self.expect(")")
            return tree
        if not (number := re.fullmatch(_NUMBER, token)):
            raise _unexpected(token)
        if abs(int(number[1] or 0)) > MAX_EXPONENT:
            raise ScheduleError(f"the exponent of {token} is beyond ±{MAX_EXPONENT}")
        return Fraction(token)

    def call(self, name: str) -> Tree:
        if not self.take("("):
            raise ScheduleError(f"{name} needs brackets, as in {name}(...)")
        args = [self.sum()]
        while self.take(","):
            args.append(self.sum())
        self.expect(")")
        if name not in ("min", "max"):
            if len(args) > 1:
                raise ScheduleError(f"{name} takes one argument")
            return self.build(name, *args)
        if len(args) < 2:
            raise ScheduleError(f"{name} takes two arguments or more")
        return reduce(lambda left, right: self.build(name, left, right), args)
