"""Equations as text that Python can evaluate, and coefficients under their names."""

from collections.abc import Iterable, Sequence

import numpy as np
from torch import Tensor


def number(value: float | Tensor) -> str:
    """Eight digits: enough for a printed filter with slow poles to reproduce the model."""
    return f"{float(value):.8g}"


def linear_combination(terms: Iterable[tuple[float | Tensor, str]]) -> str:
    """`0.5*x - y + 2` from (coefficient, factor) pairs, where "" is the factor 1."""
    text = ""
    for coefficient, factor in terms:
        if coefficient != 0:
            size = number(abs(float(coefficient)))
            product = factor if size == "1" and factor else f"{size}*{factor}".rstrip("*")
            text += f" {'-' if coefficient < 0 else '+'} {product}"
    return (text[3:] if text.startswith(" +") else f"-{text[3:]}") if text else "0"


def at_lag(signal: str, lag: int = 0) -> str:
    return f"{signal}[t-{lag}]" if lag else f"{signal}[t]"


def fresh_names(stem: str, count: int, taken: Iterable[str]) -> list[str]:
    """x, or x1, x2, ..., for inner signals; with x_ for x where a user's signal is so named."""
    stems = {name.rstrip("0123456789") for name in taken}
    while stem in stems:
        stem += "_"
    return [stem + (str(i + 1) if count > 1 else "") for i in range(count)]


def named(symbol: str, values: Tensor) -> dict[str, Tensor]:
    """Each axis longer than one adds a suffix, as in k_1_2."""
    names = [symbol + suffix for suffix in _suffixes(values.shape)]
    return dict(zip(names, values.flatten().unbind(), strict=True))


def numbered(symbol: str, values: Tensor, first: int = 1) -> dict[str, Tensor]:
    """a1, a2, ... along the last axis. The other axes add suffixes, as in a1_2."""
    numbers = range(first, first + values.shape[-1])
    names = [f"{symbol}{k}{suffix}" for suffix in _suffixes(values.shape[:-1]) for k in numbers]
    return dict(zip(names, values.flatten().unbind(), strict=True))


def _suffixes(shape: Sequence[int]) -> list[str]:
    return [
        "".join(f"_{i + 1}" for i, size in zip(place, shape, strict=True) if size > 1)
        for place in np.ndindex(*shape)
    ]
