"""A step as a graph of scalar operations, with equal subexpressions shared."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

ZERO, ONE = 0, 1
FIRST_PARAMETER = 2


class Node(NamedTuple):
    """One operation on earlier nodes.

    Leaves are `constant` (detail: the value), `parameter` and `input` (detail: array, index).
    `dot` sums its arguments, each times the parameter node at its place in `detail`.
    `lt`, `le` and `eq` give 1 or 0; `where(c, a, b)` is a where c is not 0; `maximum` passes
    NaN on; `detach` is the identity with no derivative. The rest are as in C's math.h, with
    `add`, `sub`, `mul`, `div`, `neg`, `abs` and `sigmoid`.
    """

    op: str
    args: tuple[int, ...] = ()
    detail: Any = None


class Graph:
    """Nodes in an order of evaluation: zero, one, the parameters, then the rest."""

    def __init__(self, n_parameters: int) -> None:
        self.n_parameters = n_parameters
        self.nodes = [Node("constant", (), 0.0), Node("constant", (), 1.0)]
        self._known = {node: index for index, node in enumerate(self.nodes)}
        self.nodes += [Node("parameter")] * n_parameters
        self.varies = [False] * len(self.nodes)  # from one sample to the next

    def copy(self) -> Graph:
        twin = copy.copy(self)
        twin.nodes, twin.varies, twin._known = self.nodes[:], self.varies[:], dict(self._known)
        return twin

    def add(self, op: str, args: tuple[int, ...] = (), detail: Any = None) -> Scalar:
        node = Node(op, args, detail)
        index = self._known.get(node)
        if index is None:
            index = self._known[node] = len(self.nodes)
            self.nodes.append(node)
            self.varies.append(op == "input" or any(self.varies[arg] for arg in args))
        return Scalar(self, index)

    def lift(self, value: Scalar | float) -> Scalar:
        if isinstance(value, Scalar):
            return value
        # One NaN object, because tuples compare by identity first and NaN equals nothing.
        return self.add("constant", (), float(value) if value == value else _NAN)

    def inputs(self, array: str, count: int) -> list[Scalar]:
        return [self.add("input", (), (array, index)) for index in range(count)]

    def is_parameter(self, index: int) -> bool:
        return FIRST_PARAMETER <= index < FIRST_PARAMETER + self.n_parameters

    def total(self, terms: Sequence[Scalar]) -> Scalar:
        """A sum by halves, so that the additions do not all wait on one another."""
        if len(terms) <= 3:
            return sum(terms, self.lift(0))
        half = len(terms) // 2
        return self.total(terms[:half]) + self.total(terms[half:])

    def dot(self, left: Sequence[int], right: Sequence[int]) -> Scalar:
        """An inner product, kept whole where one side is parameters so that it can be a loop."""
        end = FIRST_PARAMETER + self.n_parameters
        for weights, values in ((left, right), (right, left)):
            if len(weights) > 1 and min(weights) >= FIRST_PARAMETER and max(weights) < end:
                return self.add("dot", tuple(values), tuple(weights))
        pairs = zip(left, right, strict=True)
        return self.total([Scalar(self, a) * Scalar(self, b) for a, b in pairs])

    def needed(self, results: Iterable[int]) -> list[int]:
        """The nodes that `results` depend on, in order. The weights of a dot are left out."""
        seen, waiting = set(), list(results)
        while waiting:
            index = waiting.pop()
            if index not in seen:
                seen.add(index)
                waiting += self.nodes[index].args
        return sorted(seen)


_NAN = float("nan")


class Scalar:
    """A node, with the arithmetic that builds further nodes."""

    __slots__ = ("graph", "index")

    def __init__(self, graph: Graph, index: int) -> None:
        self.graph, self.index = graph, index

    @property
    def constant(self) -> float | None:
        node = self.graph.nodes[self.index]
        return node.detail if node.op == "constant" else None

    def apply(self, op: str, *others: Scalar | float) -> Scalar:
        return self.graph.add(op, (self.index, *[self.graph.lift(x).index for x in others]))

    def where(self, then: Scalar | float, otherwise: Scalar | float) -> Scalar:
        a, b = self.graph.lift(then), self.graph.lift(otherwise)
        if self.constant is not None or a.index == b.index:
            return a if self.constant else b
        return self.apply("where", a, b)

    def sign(self) -> Scalar:
        return (self > 0) - (self < 0)

    def equals(self, other: Scalar | float) -> Scalar:
        return self.apply("eq", other)

    def __add__(self, other: Scalar | float) -> Scalar:
        other = self.graph.lift(other)
        if ZERO in (self.index, other.index):
            return other if self.index == ZERO else self
        return self.apply("add", other)

    def __sub__(self, other: Scalar | float) -> Scalar:
        other = self.graph.lift(other)
        if ZERO in (self.index, other.index):
            return -other if self.index == ZERO else self
        return self.apply("sub", other)

    def __mul__(self, other: Scalar | float) -> Scalar:
        other = self.graph.lift(other)
        if self.index == ZERO or other.index == ONE:
            return self
        if other.index == ZERO or self.index == ONE:
            return other
        return self.apply("mul", other)

    def __truediv__(self, other: Scalar | float) -> Scalar:
        other = self.graph.lift(other)
        return self if other.index == ONE else self.apply("div", other)

    def __pow__(self, exponent: Scalar | float) -> Scalar:
        power = self.graph.lift(exponent).constant
        if power == 0.5:
            return self.apply("sqrt")
        if power is None or not power.is_integer() or abs(power) > 64:
            return self.apply("pow", exponent)
        if power < 0:
            return 1 / self**-power
        if power < 2:
            return self if power else self.graph.lift(1)
        return self ** (power // 2) * self ** (power - power // 2)

    def __neg__(self) -> Scalar:
        return self.apply("neg") if self.constant is None else self.graph.lift(-self.constant)

    def __rsub__(self, other: float) -> Scalar:
        return self.graph.lift(other) - self

    def __rtruediv__(self, other: float) -> Scalar:
        return self.graph.lift(other) / self

    def __lt__(self, other: Scalar | float) -> Scalar:
        return self.apply("lt", other)

    def __le__(self, other: Scalar | float) -> Scalar:
        return self.apply("le", other)

    def __gt__(self, other: Scalar | float) -> Scalar:
        return self.graph.lift(other) < self

    def __ge__(self, other: Scalar | float) -> Scalar:
        return self.graph.lift(other) <= self

    __radd__ = __add__
    __rmul__ = __mul__


class Cell(NamedTuple):
    """A traced step. Its input nodes read the arrays "x" (the state) and "u"."""

    graph: Graph
    n_inputs: int
    next_state: tuple[int, ...]
    outputs: tuple[int, ...]
