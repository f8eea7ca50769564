"""A scalar graph as stages, each of which applies one operation to many values at once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from torchident.arrays import Array
from torchident.scan.graph import FIRST_PARAMETER, Graph

_IN_NUMPY = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "neg": "negative",
    "pow": "power",
    "lt": "less",
    "le": "less_equal",
    "eq": "equal",
    "detach": "positive",
}
IN_SCIPY = {"sigmoid": "expit", "erf": "erf"}


def array_function(op: str) -> Callable[..., Any]:
    """The function of NumPy or SciPy that does what an operation of the graph does."""
    if op in IN_SCIPY:
        from scipy import special

        return getattr(special, IN_SCIPY[op])
    return getattr(np, _IN_NUMPY.get(op, op))


class Stage(NamedTuple):
    """nodes[i] = op(operands[0][i], operands[1][i], ...).

    An operand is a list of nodes, or an array of values that are the same at every sample.
    A `dot` has the operands weights, nodes and bias, and gives weights @ nodes + bias.
    """

    op: str
    nodes: list[int]
    operands: list[Any]


class Program:
    """What the nodes `results` need at each sample, for the given values of the parameters.

    known: the values of the nodes that do not change between samples.
    slots: a place in one array for each of x, u, the stages' nodes and the known results.
    """

    def __init__(
        self, graph: Graph, parameters: Array, x: list[int], u: list[int], results: Sequence[int]
    ) -> None:
        self.x, self.u, self.results = x, u, list(results)
        self._graph, self._parameters = graph, parameters
        self.known: dict[int, float] = {}
        depths: dict[int, int] = {}
        alike: dict[tuple, list[int]] = defaultdict(list)
        for index in graph.needed(results):
            op, args, _ = graph.nodes[index]
            if not graph.varies[index]:
                self.known[index] = self._fold(index)
            elif args:
                depths[index] = 1 + max(depths.get(arg, 0) for arg in args)
                form = args if op == "dot" else tuple(graph.varies[arg] for arg in args)
                alike[depths[index], op, form].append(index)
        self.stages = [self._stage(alike[key]) for key in sorted(alike)]
        self.fixed = [node for node in dict.fromkeys(results) if node in self.known]
        placed = [*x, *u, *self.fixed, *[node for stage in self.stages for node in stage.nodes]]
        self.slots = {node: slot for slot, node in enumerate(placed)}

    def places(self, nodes: Sequence[int]) -> list[int]:
        return [self.slots[node] for node in nodes]

    def __call__(self, x: Array, u: Array) -> Array:
        """The values of `results`."""
        v = np.empty(len(self.slots))
        end = len(x) + len(u) + len(self.fixed)
        v[:end] = np.concatenate([x, u, [self.known[node] for node in self.fixed]])
        with np.errstate(all="ignore"):
            for op, nodes, operands in self.stages:
                a = [v[self.places(each)] if isinstance(each, list) else each for each in operands]
                start, end = end, end + len(nodes)
                v[start:end] = a[0] @ a[1] + a[2] if op == "dot" else array_function(op)(*a)
        return v[self.places(self.results)]

    def _weights(self, nodes: Any) -> Array:
        return self._parameters[np.array(nodes) - FIRST_PARAMETER]

    def _fold(self, index: int) -> float:
        op, args, detail = self._graph.nodes[index]
        if not args:
            return detail if op == "constant" else float(self._weights(index))
        values = [self.known[arg] for arg in args]
        with np.errstate(all="ignore"):
            return float(
                self._weights(detail) @ values if op == "dot" else array_function(op)(*values)
            )

    def _stage(self, indices: list[int]) -> Stage:
        nodes, known = [self._graph.nodes[index] for index in indices], self.known
        op, args, _ = nodes[0]
        if op == "dot":
            weights = self._weights([node.detail for node in nodes])
            fixed = np.array([arg in known for arg in args])
            bias = weights[:, fixed] @ np.array([known[arg] for arg in args if arg in known])
            varying = [arg for arg in args if arg not in known]
            return Stage(op, indices, [weights[:, ~fixed], varying, bias])
        operands = [
            np.array([known[arg] for arg in column]) if column[0] in known else list(column)
            for column in zip(*[node.args for node in nodes], strict=True)
        ]
        return Stage(op, indices, operands)


def stride(places: Sequence[int]) -> int | None:
    """The distance between places that are evenly spaced."""
    steps = set(np.diff(places).tolist()) or {1}
    return steps.pop() if len(steps) == 1 else None
