"""The compiled loops of one cell: simulation, population loss, gradient and Jacobian."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from torchident.arrays import Array
from torchident.scan.derivatives import pull_back
from torchident.scan.emitter import Loop, Row
from torchident.scan.graph import FIRST_PARAMETER, ONE, ZERO, Cell, Graph, Node, Scalar
from torchident.scan.kernel import Kernel, aligned, from_lanes, to_lanes
from torchident.scan.llvm import VECTOR

_LANES_PAY = 4  # sequences
_WORTH_COMPILING = 5_000  # samples of a batch, below which the loop without lanes will do
_LANED_GRADIENT = 800  # parameters; with more, a sum for each lane outgrows the fastest cache
_SLOW, _MOST_TAPED = {"exp", "tanh", "sigmoid", "sin", "cos", "log", "pow"}, 24
_CHUNK = 2**17  # doubles of a Jacobian at a time: about a core's cache


class Run(NamedTuple):
    """Outputs (batch, time, output), the last state, and the state before each sample."""

    y: Array
    final: Array
    states: Array | None


class Gradients(NamedTuple):
    parameters: Array
    x0: Array
    u: Array | None


def _laid_out(batch: Array, laned: bool) -> Array:
    return to_lanes(batch) if laned else np.ascontiguousarray(batch)


class CompiledCell:
    """Takes parameters p (parameter,), states x0 (batch, state) and u (batch, time, input).

    Each loop is compiled when it is first needed.
    """

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self.n_states, self.n_outputs = len(cell.next_state), len(cell.outputs)
        self._state_nodes = tuple(x.index for x in cell.graph.inputs("x", self.n_states))
        self._kernels: dict[tuple, Kernel] = {}

    def simulate(self, p: Array, x0: Array, u: Array, *, keep_states: bool = False) -> Run:
        laned = len(u) >= _LANES_PAY and len(u) * u.shape[1] >= _WORTH_COMPILING
        kept = self._state_nodes if keep_states else None
        run = self._forward(p, x0, _laid_out(u, laned), kept)
        if not laned:
            return run
        states = None if run.states is None else from_lanes(run.states, len(u))
        return Run(from_lanes(run.y, len(u)), from_lanes(run.final, len(u)), states)

    def losses(self, population: Array, x0: Array, u: Array) -> tuple[Array, Array]:
        """Each member's sum of squared outputs and last state, over one u (time, input)."""
        p, x = to_lanes(population), to_lanes(x0)
        loss = np.zeros((len(p), 1, VECTOR))
        self._kernel(self._loss_loop)(len(u), p=p, x=x, u=u[None], loss=loss)
        return loss.reshape(-1)[: len(x0)], from_lanes(x, len(x0))

    def linearize(
        self, p: Array, x0: Array, u: Array, *, for_inputs: bool = False
    ) -> tuple[Run, Callable[[Array, Array], Gradients]]:
        """A run, and the function from the adjoints of its `y` and `final` to the gradients."""
        count, laned = len(u), len(u) >= _LANES_PAY and len(p) <= _LANED_GRADIENT
        inputs = _laid_out(u, laned)
        run = self._forward(p, x0, inputs, self._adjoint.taped)

        def restored(array: Array) -> Array:
            return from_lanes(array, count) if laned else array

        def pull(y_bar: Array, final_bar: Array) -> Gradients:
            assert run.states is not None
            kernel = self._kernel(self._backward_loop, laned, for_inputs)
            groups, lanes = len(inputs), inputs.shape[3:]
            x_bar = _laid_out(final_bar.copy(), laned)
            sums = aligned(groups, len(self._adjoint.fixed), *lanes, zeroed=True)
            outer = aligned(groups, len(kernel.summed), *lanes, zeroed=True)
            u_bar = aligned(*inputs.shape) if for_inputs else inputs
            arrays = {"tape": run.states, "u": inputs, "y_bar": _laid_out(y_bar, laned)}
            kernel(
                u.shape[1], p=p[None], x_bar=x_bar, sums=sums, outer=outer, u_bar=u_bar, **arrays
            )
            # Places of "outer" that belong to no parameter are counted in a spare first bin.
            summed = np.bincount(kernel.summed + 1, restored(outer).sum(0), len(p) + 1)[1:]
            gradient = self._chain(p, restored(sums).sum(0)) + summed
            return Gradients(gradient, restored(x_bar), restored(u_bar) if for_inputs else None)

        return Run(restored(run.y), restored(run.final), None), pull

    def jacobian_kernel(self, n_free: int) -> tuple[Kernel, dict[str, Array]]:
        """The loop that differentiates by the first `n_free` parameters and the initial state,
        with its work arrays set for a first sample. Columns are padded to whole vectors."""
        kernel = self._kernel(self._jacobian_loop, n_free)
        columns = self._columns(n_free)
        sensitivity = aligned(1, self.n_states, columns, zeroed=True)
        sensitivity[0, :, n_free : n_free + self.n_states] = np.eye(self.n_states)
        direct = aligned(1, self.n_states + self.n_outputs, columns, zeroed=True)
        return kernel, {"sensitivity": sensitivity, "direct": direct}

    def jacobian(
        self, p: Array, x0: Array, u: Array, n_free: int
    ) -> Iterator[tuple[Array, Array, Array, Array]]:
        """For one sequence u (time, input), chunk after chunk: the outputs (time, output), their
        Jacobian (time, output, n_free + state), and the state so far with its Jacobian."""
        kernel, work = self.jacobian_kernel(n_free)
        x, columns, used = x0[None].copy(), self._columns(n_free), n_free + self.n_states
        length = max(_CHUNK // (columns * self.n_outputs), 4 * columns // self.n_outputs, 1)
        for start in range(0, len(u), length):
            part = np.ascontiguousarray(u[None, start : start + length])
            steps = part.shape[1]
            y, rows = (
                np.empty((1, steps, self.n_outputs)),
                aligned(1, steps, self.n_outputs, columns),
            )
            kernel(steps, p=p[None], x=x, u=part, y=y, jacobian=rows, **work)
            yield y[0], rows[0, :, :, :used], x[0], work["sensitivity"][0, :, :used]

    def _columns(self, n_free: int) -> int:
        return max(1, -(-(n_free + self.n_states) // VECTOR)) * VECTOR

    def _kernel(self, loop: Callable[..., Loop], *options: object) -> Kernel:
        key = (loop.__name__, *options)
        if key not in self._kernels:
            self._kernels[key] = Kernel(loop(*options))
        return self._kernels[key]

    def _forward(self, p: Array, x0: Array, inputs: Array, kept: tuple[int, ...] | None) -> Run:
        """The run's `states` are the values of the nodes `kept`."""
        (groups, steps, _, *lanes), laned = inputs.shape, inputs.ndim == 4
        x = _laid_out(x0.copy(), laned)
        y = aligned(groups, steps, self.n_outputs, *lanes)
        states = aligned(groups, steps, len(kept or ()), *lanes)
        kernel = self._kernel(self._forward_loop, laned, kept or ())
        kernel(steps, p=p[None], x=x, u=inputs, y=y, states=states)
        return Run(y, x, None if kept is None else states)

    def _loop(self, graph: Graph, written: dict, **more: object) -> Loop:
        loop = Loop(graph, {"u": self.cell.n_inputs}, {"x": self.cell.next_state}, written)
        vars(loop).update(more)
        return loop

    def _forward_loop(self, laned: bool, kept: tuple[int, ...]) -> Loop:
        names = frozenset(["x", "u", "y", "states"] if laned else [])
        return self._loop(self.cell.graph, {"y": self.cell.outputs, "states": kept}, laned=names)

    def _loss_loop(self) -> Loop:
        graph = self.cell.graph.copy()
        squares = graph.total([Scalar(graph, y) ** 2 for y in self.cell.outputs])
        loop = self._loop(graph, {}, laned=frozenset(["p", "x", "loss"]))
        loop.carried["loss"] = [(graph.inputs("loss", 1)[0] + squares).index]
        return loop

    def _jacobian_loop(self, n_free: int) -> Loop:
        graph, rows = self.cell.graph.copy(), []
        states = {x.index: j for j, x in enumerate(graph.inputs("x", self.n_states))}
        free = range(FIRST_PARAMETER, FIRST_PARAMETER + n_free)
        for result in (*self.cell.next_state, *self.cell.outputs):
            adjoints, _ = pull_back(graph, [(result, Scalar(graph, ONE))])
            by_state = {states[n]: g for n, g in adjoints.items() if n in states}
            rows.append(Row(by_state, {free.index(n): g for n, g in adjoints.items() if n in free}))
        return self._loop(graph, {"y": self.cell.outputs}, rows=rows, columns=self._columns(n_free))

    @cached_property
    def _adjoint(self) -> "_Adjoint":
        return _Adjoint(self.cell)

    def _backward_loop(self, laned: bool, for_inputs: bool) -> Loop:
        adjoint = self._adjoint
        streamed = {
            "tape": len(adjoint.taped),
            "u": self.cell.n_inputs,
            "y_bar": self.n_outputs,
        }
        carried: dict = {"x_bar": adjoint.of_state, "sums": adjoint.sums}
        names = frozenset([*streamed, *carried, "u_bar", "outer"] if laned else [])
        written: dict = {"u_bar": adjoint.of_input if for_inputs else []}
        return Loop(adjoint.graph, streamed, carried, written, names, True, adjoint.outers)

    def _chain_loop(self) -> Loop:
        adjoint = self._adjoint
        return Loop(adjoint.graph, {"sums": len(adjoint.fixed)}, {}, {"g": adjoint.of_parameter})

    def _chain(self, p: Array, sums: Array) -> Array:
        gradient, reached = np.zeros(len(p)), np.empty((1, len(self._adjoint.reached)))
        self._kernel(self._chain_loop)(1, p=p[None], sums=sums[None], g=reached)
        gradient[self._adjoint.reached] = reached[0]
        return gradient


class _Adjoint:
    """One step backwards. The adjoints of values that are `fixed` over time are only summed;
    they are carried on to the parameters once, after the loop."""

    def __init__(self, cell: Cell) -> None:
        self.graph = graph = cell.graph.copy()
        n_states = len(cell.next_state)
        seeds = graph.inputs("x_bar", n_states) + graph.inputs("y_bar", len(cell.outputs))
        results = zip((*cell.next_state, *cell.outputs), seeds, strict=True)
        adjoints, self.outers = pull_back(graph, results, per_sample=True)
        self.of_state = [adjoints.get(x.index, ZERO) for x in graph.inputs("x", n_states)]
        self.of_input = [adjoints.get(u.index, ZERO) for u in graph.inputs("u", cell.n_inputs)]
        self.fixed = [node for node in adjoints if not graph.varies[node]]
        pairs = list(zip(self.fixed, graph.inputs("sums", len(self.fixed)), strict=True))
        self.sums = [(so_far + Scalar(graph, adjoints[node])).index for node, so_far in pairs]
        chained, _ = pull_back(graph, pairs)
        self.reached = [node - FIRST_PARAMETER for node in chained]
        self.of_parameter = list(chained.values())
        self.taped = self._tape(cell)

    def _tape(self, cell: Cell) -> tuple[int, ...]:
        """What the forward run must keep: the states that are read, and a few slow functions,
        which are quicker read back than computed again. Their nodes now read the tape."""
        graph, forward = self.graph, cell.graph.needed((*cell.next_state, *cell.outputs))
        slow = [n for n in forward if graph.varies[n] and graph.nodes[n].op in _SLOW]
        keepable = {x.index for x in graph.inputs("x", len(cell.next_state))}
        keepable.update(slow if len(slow) <= _MOST_TAPED else [])
        for node in keepable:
            graph.nodes[node] = Node("input")
        factors = [n for outer in self.outers for n in (*outer.left, *outer.right)]
        read = graph.needed([*self.of_state, *self.of_input, *self.sums, *factors])
        taped = tuple(node for node in read if node in keepable)
        for place, node in enumerate(taped):
            graph.nodes[node] = Node("input", (), ("tape", place))
        return taped
