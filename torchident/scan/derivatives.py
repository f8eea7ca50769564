"""Reverse-mode differentiation of a graph, which keeps every structural zero."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from torchident.scan.graph import ZERO, Graph, Scalar


def _share(g: Scalar, a: Scalar, b: Scalar) -> Scalar:
    return (a < b).where(0, a.equals(b).where(0.5 * g, g))


# The adjoint of each argument, from the adjoint g and the value y of the result. At kinks these
# choose as torch does.
_RULES: dict[str, Callable[..., tuple[Scalar, ...]]] = {
    "add": lambda g, y, a, b: (g, g),
    "sub": lambda g, y, a, b: (g, -g),
    "mul": lambda g, y, a, b: (g * b, g * a),
    "div": lambda g, y, a, b: (g * (1 / b), -(g * (1 / b) * y)),
    "neg": lambda g, y, a: (-g,),
    "abs": lambda g, y, a: (g * a.sign(),),
    "maximum": lambda g, y, a, b: (_share(g, a, b), _share(g, b, a)),
    "where": lambda g, y, c, a, b: (g * 0, c.where(g, 0), c.where(0, g)),
    "sqrt": lambda g, y, a: (g * (0.5 / y),),
    "pow": lambda g, y, a, b: (
        b.equals(0).where(0, g * b * a.apply("pow", b - 1)),
        a.equals(0).where(0, g * y * a.apply("log")),
    ),
    "exp": lambda g, y, a: (g * y,),
    "expm1": lambda g, y, a: (g * (y + 1),),
    "log": lambda g, y, a: (g / a,),
    "log1p": lambda g, y, a: (g / (a + 1),),
    "sigmoid": lambda g, y, a: (g * (y - y * y),),
    "tanh": lambda g, y, a: (g * (1 - y * y),),
    "sinh": lambda g, y, a: (g * a.apply("cosh"),),
    "cosh": lambda g, y, a: (g * a.apply("sinh"),),
    "asinh": lambda g, y, a: (g / (a * a + 1) ** 0.5,),
    "acosh": lambda g, y, a: (g / (a * a - 1) ** 0.5,),
    "atanh": lambda g, y, a: (g / (1 - a * a),),
    "sin": lambda g, y, a: (g * a.apply("cos"),),
    "cos": lambda g, y, a: (-(g * a.apply("sin")),),
    "tan": lambda g, y, a: (g * (1 + y * y),),
    "asin": lambda g, y, a: (g / (1 - a * a) ** 0.5,),
    "acos": lambda g, y, a: (-(g / (1 - a * a) ** 0.5),),
    "atan": lambda g, y, a: (g / (1 + a * a),),
    "atan2": lambda g, y, a, b: (g * b / (a * a + b * b), -(g * a / (a * a + b * b))),
    "erf": lambda g, y, a: (g * (2 / math.sqrt(math.pi)) * (-(a * a)).apply("exp"),),
}
_FLAT = {"constant", "detach", "lt", "le", "eq", "floor", "ceil", "trunc", "rint"}


class Outer(NamedTuple):
    """The parameter node weights[i][j] has the adjoint left[i] * right[j]."""

    left: tuple[int, ...]
    right: tuple[int, ...]
    weights: tuple[tuple[int, ...], ...]


def pull_back(
    graph: Graph, seeds: Iterable[tuple[int, Scalar]], *, per_sample: bool = False
) -> tuple[dict[int, int], list[Outer]]:
    """Adjoints of the leaves, from (node, adjoint) seeds.

    With `per_sample`, stop at every node that is the same for all samples, and leave the
    adjoints of weight matrices as outer products: both are better summed over time first.
    """
    terms: dict[int, list[Scalar]] = defaultdict(list)
    columns: dict[int, dict[int, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    matrices: dict[tuple[int, ...], list[tuple[int, tuple[int, ...]]]] = defaultdict(list)
    waiting: list[int] = []

    def reach(index: int) -> list[Scalar]:
        if index not in terms:
            heapq.heappush(waiting, -index)
        return terms[index]

    for index, seed in seeds:
        reach(index).append(seed)
    adjoints = {}
    while waiting:
        index = -heapq.heappop(waiting)
        op, args, detail = graph.nodes[index]
        if op in _FLAT:
            continue
        products = [graph.dot(*zip(*pairs, strict=True)) for pairs in columns[index].values()]
        g = graph.total(terms[index] + products)
        if g.index == ZERO:
            continue
        if not args or (per_sample and not graph.varies[index]):
            adjoints[index] = g.index
        elif op == "dot":
            matrices[args].append((g.index, detail))
            matrix = id(matrices[args])
            for weight, value in zip(detail, args, strict=True):
                reach(value)
                columns[value][matrix].append((weight, g.index))
                if not per_sample:
                    reach(weight).append(g * Scalar(graph, value))
        else:
            parts = _RULES[op](g, *[Scalar(graph, node) for node in (index, *args)])
            for arg, part in zip(args, parts, strict=True):
                reach(arg).append(part)
    outers = [
        Outer(tuple(g for g, _ in rows[::-1]), right, tuple(weights for _, weights in rows[::-1]))
        for right, rows in matrices.items()
    ]
    return adjoints, outers if per_sample else []
