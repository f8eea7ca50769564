"""A small writer of LLVM's text form: vector registers, memory and counted loops."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

VECTOR = 8  # doubles in a vector; LLVM splits it where the processor's are shorter

Index = int | str


def _type(width: int, element: str = "double") -> str:
    return element if width == 1 else f"<{width} x {element}>"


class Register:
    """`width` doubles. In arithmetic, a single one is repeated to the other side's width."""

    __slots__ = ("name", "width", "writer")

    def __init__(self, writer: Writer, name: str, width: int) -> None:
        self.writer, self.name, self.width = writer, name, width

    def __str__(self) -> str:
        return f"{_type(self.width)} {self.name}"

    def _binary(self, op: str, other: Register | float) -> Register:
        a, b = self.writer.widen(self, other)
        return self.writer.register(f"{op} contract {a}, {b.name}", a.width)

    def __add__(self, other: Register | float) -> Register:
        return self._binary("fadd", other)

    def __sub__(self, other: Register | float) -> Register:
        return self._binary("fsub", other)

    def __mul__(self, other: Register | float) -> Register:
        return self._binary("fmul", other)

    def __truediv__(self, other: Register | float) -> Register:
        return self._binary("fdiv", other)

    def __neg__(self) -> Register:
        return self.writer.register(f"fneg {self}", self.width)


class Writer:
    """The body of one function, written from top to bottom."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.allocations: list[str] = []
        self.declarations: dict[str, None] = {}
        self._block = "entry"
        self._parts: dict[str, tuple[Register, int]] = {}

    def emit(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def register(self, instruction: str, width: int) -> Register:
        return Register(self, self.emit(instruction), width)

    def constant(self, value: float) -> Register:
        return Register(self, "0x" + struct.pack(">d", value).hex(), 1)

    def widen(self, *values: Register | float, width: int = 1) -> list[Register]:
        registers = [x if isinstance(x, Register) else self.constant(x) for x in values]
        width = max(width, *[x.width for x in registers])
        return [x if x.width == width else self._repeat(x, width) for x in registers]

    def _repeat(self, x: Register, width: int) -> Register:
        if x.name.startswith("0x"):
            return Register(self, f"splat ({x})", width)
        source, lane = self._parts.get(x.name) or (self.pack([x]), 0)
        lanes = f"{_type(width, 'i32')} splat (i32 {lane})"
        return self.register(f"shufflevector {source}, {_type(VECTOR)} poison, {lanes}", width)

    def pack(self, scalars: Sequence[Register]) -> Register:
        """One vector that starts with these scalars."""
        origins = [self._parts.get(x.name) for x in scalars]
        if origins[0] and all(origin == (origins[0][0], i) for i, origin in enumerate(origins)):
            return origins[0][0]
        vector = Register(self, "zeroinitializer", VECTOR)
        for lane, x in enumerate(scalars):
            vector = self.register(f"insertelement {vector}, {x}, i32 {lane}", VECTOR)
        return vector

    def unpack(self, vector: Register, count: int = VECTOR) -> list[Register]:
        scalars = [self.register(f"extractelement {vector}, i32 {i}", 1) for i in range(count)]
        self._parts.update({x.name: (vector, lane) for lane, x in enumerate(scalars)})
        return scalars

    def select(self, test: str, a: Any, b: Any, then: Any, otherwise: Any) -> Register:
        """`then` where the comparison `test` of a and b holds."""
        a, b, then, otherwise = self.widen(a, b, then, otherwise)
        holds = self.emit(f"fcmp {test} {a}, {b.name}")
        return self.register(f"select {_type(a.width, 'i1')} {holds}, {then}, {otherwise}", a.width)

    def call(self, function: str, *values: Register) -> Register:
        """An LLVM intrinsic (llvm.*), or a function of the C library on each lane."""
        args = self.widen(*values)
        width = args[0].width
        if function.startswith("llvm."):
            function += ".f64" if width == 1 else f".v{width}f64"
        elif width > 1:
            lanes = zip(*map(self.unpack, args), strict=True)
            return self.pack([self.call(function, *lane) for lane in lanes])
        kind = _type(width)
        self.declarations[f"declare {kind} @{function}({', '.join([kind] * len(args))})"] = None
        return self.register(f"call {kind} @{function}({', '.join(map(str, args))})", width)

    def scratch(self, size: int) -> str:
        name = f"%scratch{len(self.allocations)}"
        self.allocations.append(f"{name} = alloca [{size} x double], align 64")
        return name

    def offset(self, pointer: str, index: Index, stride: int = 1) -> str:
        """The address `index * stride` doubles on."""
        if index == 0:
            return pointer
        return self.emit(f"getelementptr [{stride} x double], ptr {pointer}, i64 {index}")

    def load(self, pointer: str, index: Index, width: int) -> Register:
        address = self.offset(pointer, index, width)
        return self.register(f"load {_type(width)}, ptr {address}, align 8", width)

    def store(self, value: Register, pointer: str, index: Index, width: int) -> None:
        (value,) = self.widen(value, width=width)
        # Volatile stops LLVM's search for stores to merge, which is most of the time to compile.
        address = self.offset(pointer, index, width)
        self.lines.append(f"store volatile {value}, ptr {address}, align 8")

    def loop(
        self,
        count: Index,
        body: Callable[[str, list[Register]], Sequence[Register]],
        carried: Sequence[Register] = (),
    ) -> list[Register]:
        """Run `body(index, carried)` at least once. It returns what the next pass carries."""
        before, label = self._block, f"loop{len(self.lines)}"
        self.lines += [f"br label %{label}", f"{label}:"]
        self._block, first = label, len(self.lines)
        index, current = self.emit("phi i64"), []
        for x in carried:
            current.append(self.register(f"phi {_type(x.width)}", x.width))
        results = zip(body(index, current), carried, strict=True)
        following = [self.widen(x, width=start.width)[0] for x, start in results]
        counted = self.emit(f"add i64 {index}, 1")
        ends = [
            ("0", counted),
            *[(a.name, b.name) for a, b in zip(carried, following, strict=True)],
        ]
        for line, (start, then) in enumerate(ends, start=first):
            self.lines[line] += f" [{start}, %{before}], [{then}, %{self._block}]"
        again = self.emit(f"icmp slt i64 {counted}, {count}")
        self._block = f"after{label}"
        self.lines += [f"br i1 {again}, label %{label}, label %{self._block}", f"{self._block}:"]
        return following


def total(terms: Sequence[Register]) -> Register:
    """A sum in short chains, which fuse with the products before them and run side by side."""
    if len(terms) <= 4:
        return sum(terms[1:], terms[0])
    half = len(terms) // 2
    return total(terms[:half]) + total(terms[half:])


def _split_exponential(x: Register) -> tuple[Register, Register]:
    """2^k and p with exp(x) = 2^k (1 + p), in operations that vectorise. NaN passes through."""
    writer, integers = x.writer, _type(x.width, "i64")
    x = writer.select("olt", x, -708.0, -708.0, x)
    x = writer.select("ogt", x, 709.0, 709.0, x)
    # Adding 1.5 * 2^52 rounds to a whole number and leaves it, biased, in the low bits.
    rounder = 1.5 * 2.0**52 + 1023
    shifted = x * (1 / math.log(2)) + rounder
    k = shifted - rounder
    r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10  # log 2, in two parts
    bits = writer.emit(f"bitcast {shifted} to {integers}")
    bits = writer.emit(f"shl {integers} {bits}, {'52' if x.width == 1 else 'splat (i64 52)'}")
    scale = writer.register(f"bitcast {integers} {bits} to {_type(x.width)}", x.width)
    # Estrin's scheme for (exp(r) - 1 - r) / r^2.
    terms = [r * (1 / math.factorial(n + 1)) + 1 / math.factorial(n) for n in range(2, 14, 2)]
    square = power = r * r
    while len(terms) > 1:
        pairs = [low + high * power for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, power = pairs + terms[2 * len(pairs) :], power * power
    return scale, terms[0] * square + r


def exp(x: Register) -> Register:
    scale, p = _split_exponential(x)
    return x.writer.select("ogt", x, 709.0, math.inf, scale * p + scale)


def sigmoid(x: Register) -> Register:
    scale, p = _split_exponential(-x)
    return x.writer.constant(1.0) / (scale * p + (scale + 1.0))


def tanh(x: Register) -> Register:
    scale, p = _split_exponential(x + x)
    return (scale * p + (scale - 1.0)) / (scale * p + (scale + 1.0))
