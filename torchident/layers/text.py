"""Equations as text that Python can evaluate, and coefficients under their names."""

from collections.abc import Iterable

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


def numbered(symbol: str, values: Tensor, first: int = 1) -> dict[str, Tensor]:
    """a1, a2, ... along the last axis. Other axes longer than one add a suffix, as in a1_2."""
    names = [
        f"{symbol}{place[-1] + first}"
        + "".join(
            f"_{i + 1}" for i, size in zip(place[:-1], values.shape, strict=False) if size > 1
        )
        for place in np.ndindex(*values.shape)
    ]
    return dict(zip(names, values.flatten().unbind(), strict=True))
