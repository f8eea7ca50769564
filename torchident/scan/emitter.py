"""Writes a loop over samples as one LLVM function.

The function runs `steps` samples for each of `groups` independent groups. Within a group, the
arrays named in `Loop.laned` have a last axis of VECTOR lanes (population members, windows). A
loop without lanes uses its vectors across the rows of each matrix instead.
"""

import platform
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from torchident.scan import llvm
from torchident.scan.derivatives import Outer
from torchident.scan.graph import FIRST_PARAMETER, ONE, Graph
from torchident.scan.llvm import VECTOR, Index, Register, Writer, total

_UNROLLED = 160  # products; past this a matrix is a loop, to keep compiling quick
_BLOCK = 8  # running sums that stay in registers
_VECTORISED = {"exp": llvm.exp, "sigmoid": llvm.sigmoid, "tanh": llvm.tanh}
_INTRINSICS = {"abs": "fabs"} | {op: op for op in ("sqrt", "floor", "ceil", "trunc", "rint")}
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq"}
_ARITHMETIC: dict[str, Callable[..., Register]] = {
    "add": Register.__add__,
    "sub": Register.__sub__,
    "mul": Register.__mul__,
    "div": Register.__truediv__,
    "neg": Register.__neg__,
    "detach": lambda x: x,
}


class Row(NamedTuple):
    """The derivatives of one next state or output: nodes, by state and by column."""

    by_state: dict[int, int]
    by_column: dict[int, int]


@dataclass
class Loop:
    """What to compute at each sample. An input node reads the carried or streamed array that it
    names, and a parameter node the array "p".

    carried: arrays that hold a value before the loop and after it, with their next values.
    written: arrays that get these nodes at each sample.
    outers: products that are summed over time into the array "outer".
    rows: for the states, then the outputs. The array "sensitivity" carries the derivatives of
        the states, and "jacobian" gets those of the outputs. Both have `columns` columns.
    """

    graph: Graph
    streamed: dict[str, int]
    carried: dict[str, Sequence[int]]
    written: dict[str, Sequence[int]]
    laned: frozenset[str] = frozenset()
    backwards: bool = False
    outers: Sequence[Outer] = ()
    rows: Sequence[Row] = ()
    columns: int = 0


@dataclass
class Emitted:
    """The function's text and what its caller must know.

    sizes: for each array in the order of the argument table, the doubles that a group takes,
        as (fixed, per sample).
    packed: the parameter at each place of the array "w", which holds the matrices.
    summed: the parameter that each place of the array "outer" belongs to, or -1.
    """

    text: str = ""
    sizes: dict[str, tuple[int, int]] = field(default_factory=dict)
    packed: list[int] = field(default_factory=list)
    summed: list[int] = field(default_factory=list)


def emit(loop: Loop) -> Emitted:
    return _Emitter(loop).function()


def _chunks(items: Sequence, size: int) -> list[Sequence]:
    return [items[start : start + size] for start in range(0, len(items), size)]


class _Emitter:
    def __init__(self, loop: Loop) -> None:
        self.loop, self.graph, self.out, self.result = loop, loop.graph, Writer(), Emitted()
        self.rows_per_vector = 1 if loop.laned else VECTOR
        self.values: dict[int, Register] = {}
        self.arrays: dict[str, str] = {}
        self.state: dict[str, list[Register]] = {}
        self.now: dict[str, str] = {}
        results = [n for nodes in (*loop.carried.values(), *loop.written.values()) for n in nodes]
        results += [n for outer in loop.outers for n in (*outer.left, *outer.right)]
        results += [n for row in loop.rows for part in row for n in part.values()]
        self.order = [n for n in self.graph.needed(results) if self.graph.nodes[n].args]
        self.matrices: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for index in self.order:
            if self.graph.nodes[index].op == "dot":
                self.matrices[self.graph.nodes[index].args].append(index)

    def function(self) -> Emitted:
        out, loop = self.out, self.loop
        self._size("p", self.graph.n_parameters, 0)
        for name, count in loop.streamed.items():
            self._size(name, 0, count)
        for name, nodes in loop.carried.items():
            self._size(name, len(nodes), 0)
        for name, nodes in loop.written.items():
            self._size(name, 0, len(nodes))
        if loop.rows:
            n_states = len(loop.carried["x"])
            self._size("sensitivity", n_states * loop.columns, 0)
            self._size("direct", len(loop.rows) * loop.columns, 0)
            self._size("jacobian", 0, (len(loop.rows) - n_states) * loop.columns)
        self.result.sizes |= {"outer": (0, 0), "w": (0, 0)}

        restore = self._flush_denormals()
        out.loop("%groups", self._group)
        self._size("outer", len(self.result.summed), 0)
        self._size("w", len(self.result.packed), 0)
        header = "define void @kernel(i64 %steps, i64 %groups, ptr %table) nounwind {"
        body = ["entry:", *out.allocations, *out.lines, *restore, "ret void", "}"]
        self.result.text = "\n".join([*out.declarations, header, *body])
        return self.result

    def _flush_denormals(self) -> list[str]:
        """A decayed state sticks at the least denormal number, which x86 handles very slowly."""
        if platform.machine().lower() not in ("x86_64", "amd64"):
            return []
        out = self.out
        kept, changed = out.scratch(1), out.scratch(1)
        for name in ("stmxcsr", "ldmxcsr"):
            out.declarations[f"declare void @llvm.x86.sse.{name}(ptr)"] = None
        out.lines.append(f"call void @llvm.x86.sse.stmxcsr(ptr {kept})")
        flags = out.emit(f"or i32 {out.emit(f'load i32, ptr {kept}')}, 32768")
        out.lines.append(f"store i32 {flags}, ptr {changed}")
        out.lines.append(f"call void @llvm.x86.sse.ldmxcsr(ptr {changed})")
        return [f"call void @llvm.x86.sse.ldmxcsr(ptr {kept})"]

    def _width(self, array: str) -> int:
        return VECTOR if {"w": "p"}.get(array, array) in self.loop.laned else 1

    def _size(self, array: str, fixed: int, per_sample: int) -> None:
        self.result.sizes[array] = fixed * self._width(array), per_sample * self._width(array)

    def _group(self, group: str, _: list[Register]) -> list[Register]:
        out, carried = self.out, self.loop.carried
        for place, name in enumerate(self.result.sizes):
            address = out.emit(f"load ptr, ptr {out.offset('%table', 2 * place)}")
            stride = out.emit(f"load i64, ptr {out.offset('%table', 2 * place + 1)}")
            self.arrays[name] = out.offset(address, out.emit(f"mul i64 {stride}, {group}"))
        self._evaluate([n for n in self.order if not self.graph.varies[n]])
        places = [(name, i) for name, nodes in carried.items() for i in range(len(nodes))]
        first = [out.load(self.arrays[name], i, self._width(name)) for name, i in places]
        for (name, i), value in zip(places, out.loop("%steps", self._sample, first), strict=True):
            out.store(value, self.arrays[name], i, value.width)
        return []

    def _sample(self, count: str, current: list[Register]) -> list[Register]:
        out, loop = self.out, self.loop
        if loop.backwards:
            count = out.emit(f"sub i64 {out.emit('sub i64 %steps, 1')}, {count}")
        for name, (_, per_sample) in self.result.sizes.items():
            self.now[name] = out.offset(self.arrays[name], count if per_sample else 0, per_sample)
        for name, nodes in loop.carried.items():
            self.state[name], current = current[: len(nodes)], current[len(nodes) :]
        self._evaluate([n for n in self.order if self.graph.varies[n]])
        for name, nodes in loop.written.items():
            for i, node in enumerate(nodes):
                out.store(self._value(node), self.now[name], i, self._width(name))
        for outer in loop.outers:
            self._add_outer(outer)
        if loop.rows:
            self._propagate()
        return [self._value(node) for nodes in loop.carried.values() for node in nodes]

    def _value(self, index: int) -> Register:
        op, _, detail = self.graph.nodes[index]
        if op == "constant":
            return self.out.constant(detail)
        if op == "parameter":
            return self.out.load(self.arrays["p"], index - FIRST_PARAMETER, self._width("p"))
        if op == "input":
            array, place = detail
            if array in self.state:
                return self.state[array][place]
            return self.out.load(self.now[array], place, self._width(array))
        return self.values[index]

    def _evaluate(self, order: list[int]) -> None:
        nodes = self.graph.nodes
        for place, index in enumerate(order):
            if index in self.values:
                continue
            op, args, _ = nodes[index]
            if op == "dot" and len(self.matrices[args]) >= 4:
                self._multiply(self.matrices[args], args)
            elif op in _VECTORISED and not self.loop.laned:
                alike = [
                    n
                    for n in order[place : place + 8 * VECTOR]
                    if nodes[n].op == op and nodes[n].args[0] < index and n not in self.values
                ][:VECTOR]
                packed = self.out.pack([self._value(nodes[n].args[0]) for n in alike])
                results = self.out.unpack(_VECTORISED[op](packed), len(alike))
                self.values.update(zip(alike, results, strict=True))
            else:
                self.values[index] = self._operation(index)

    def _operation(self, index: int) -> Register:
        out, (op, args, weights) = self.out, self.graph.nodes[index]
        if op == "where":
            test, sides, _ = self.graph.nodes[args[0]]
            if test in _COMPARISONS:
                return out.select(_COMPARISONS[test], *map(self._value, (*sides, *args[1:])))
            return out.select("une", 0.0, *map(self._value, args))
        values = [self._value(arg) for arg in args]
        if op == "dot":
            return total([self._value(w) * x for w, x in zip(weights, values, strict=True)])
        if op in _COMPARISONS:
            return out.select(_COMPARISONS[op], values[0], values[1], 1.0, 0.0)
        if op == "maximum":
            a, b = values
            return out.select("uno", a, a, a, out.select("ogt", a, b, a, b))
        if op in _INTRINSICS:
            return out.call(f"llvm.{_INTRINSICS[op]}", *values)
        rule: Callable[..., Register] | None = _ARITHMETIC.get(op) or _VECTORISED.get(op)
        return rule(*values) if rule else out.call(op, *values)

    def _layout(self, block: Sequence[Sequence[Sequence[int]]], filler: int) -> list[int]:
        """The parameters of a block of vectors of rows, column after column."""
        return [
            rows[lane][column] - FIRST_PARAMETER if lane < len(rows) else filler
            for column in range(len(block[0][0]))
            for rows in block
            for lane in range(self.rows_per_vector)
        ]

    def _spill(self, values: Sequence[Register]) -> Callable[[Index], Register]:
        """Put values in memory, where a loop can index them."""
        width = VECTOR if self.loop.laned else 1
        pointer = self.out.scratch(len(values) * width)
        for place, value in enumerate(values):
            self.out.store(value, pointer, place, width)
        return lambda place: self.out.load(pointer, place, width)

    def _multiply(self, rows: list[int], columns: tuple[int, ...]) -> None:
        out, packed, xs = self.out, self.result.packed, [self._value(n) for n in columns]
        width = self.rows_per_vector * self._width("w")
        vectors = _chunks(rows, self.rows_per_vector)
        spilled = self._spill(xs) if len(vectors) * len(xs) > _UNROLLED else None

        def add_column(start: str, column: str, sums: list[Register]) -> list[Register]:
            assert spilled
            x, weights = spilled(column), out.offset(start, column, len(sums) * width)
            return [s + out.load(weights, k, width) * x for k, s in enumerate(sums)]

        for block in _chunks(vectors, _BLOCK):
            start = out.offset(self.arrays["w"], len(packed) * self._width("w"))
            packed += self._layout([[self.graph.nodes[n].detail for n in v] for v in block], 0)
            if spilled:
                zeros = out.widen(*[0.0] * len(block), width=VECTOR)
                sums = out.loop(len(xs), partial(add_column, start), zeros)
            else:
                sums = [
                    total(
                        [out.load(start, j * len(block) + k, width) * x for j, x in enumerate(xs)]
                    )
                    for k in range(len(block))
                ]
            for nodes, vector in zip(block, sums, strict=True):
                results = [vector] if self.loop.laned else out.unpack(vector, len(nodes))
                self.values.update(zip(nodes, results, strict=True))

    def _add_outer(self, outer: Outer) -> None:
        out, summed = self.out, self.result.summed
        if len(outer.left) < min(len(outer.right), VECTOR):
            outer = Outer(outer.right, outer.left, tuple(zip(*outer.weights, strict=True)))
        left, right = ([self._value(n) for n in side] for side in (outer.left, outer.right))
        vectors = left if self.loop.laned else [out.pack(part) for part in _chunks(left, VECTOR)]
        spilled = self._spill(right) if len(vectors) * len(right) > _UNROLLED else None

        def add_column(block: Sequence[Register], start: str, column: Index, _: object) -> list:
            x = spilled(column) if spilled else right[int(column)]
            sums = out.offset(start, column, len(block) * VECTOR)
            for k, vector in enumerate(block):
                out.store(out.load(sums, k, VECTOR) + vector * x, sums, k, VECTOR)
            return []

        weights = _chunks(_chunks(outer.weights, self.rows_per_vector), _BLOCK)
        for block, rows in zip(_chunks(vectors, _BLOCK), weights, strict=True):
            start = out.offset(self.arrays["outer"], len(summed) * self._width("outer"))
            summed += self._layout(rows, -1)
            if spilled:
                out.loop(len(right), partial(add_column, block, start))
            else:
                for column in range(len(right)):
                    add_column(block, start, column, None)

    def _propagate(self) -> None:
        """S <- A S + B and J = C S + D, one vector of columns at a time."""
        out, rows = self.out, self.loop.rows
        n_states, vectors = len(self.loop.carried["x"]), self.loop.columns // VECTOR
        for i, row in enumerate(rows):
            for column, node in row.by_column.items():
                out.store(self._value(node), self.now["direct"], i * self.loop.columns + column, 1)
        factors = {node: self._value(node) for row in rows for node in row.by_state.values()}

        def advance(vector: str, _: list[Register]) -> list[Register]:
            carried, direct, jacobian = (
                out.offset(self.now[name], vector, VECTOR)
                for name in ("sensitivity", "direct", "jacobian")
            )
            old = [out.load(carried, j * vectors, VECTOR) for j in range(n_states)]
            for i, row in enumerate(rows):
                terms = [out.load(direct, i * vectors, VECTOR)] if row.by_column else []
                terms += [
                    old[j] * factors[n] if n != ONE else old[j] for j, n in row.by_state.items()
                ]
                target, place = (carried, i) if i < n_states else (jacobian, i - n_states)
                out.store(total(terms or [out.constant(0.0)]), target, place * vectors, VECTOR)
            return []

        out.loop(vectors, advance)
