"""The structures that a search tries: for each family, its options and the values they can take."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from torchident import models
from torchident.models.base import Model

_ORDERS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16)
_SPLINES = [{"nonlinearity": "spline", "units": units} for units in (6, 10, 16, 24)]
_MAPS = ({"degree": 2}, {"degree": 3}, *_SPLINES)
_SHIFTS = ("zero", "one", "half", -2, -1, 0, 1, 2, 4)
_FILTER: dict[str, Sequence[Any]] = {"order": _ORDERS, "spare": (0, 1, 3, 8), "shift": _SHIFTS}
_CURVES = ("spring", "damper", "drive")
_DRAWS = tuple(range(12))
_Opening = tuple[type[Model], dict[str, Any]]

# A search moves one rung at a time on one of a family's ladders. `order` sets na and nb, `spare`
# adds taps, `shift` moves the estimated delay, `draw` only changes the random start, and a rung
# that is a dict holds several of the model's options.
LADDERS: dict[type[Model], dict[str, Sequence[Any]]] = {
    models.Linear: _FILTER | {"integrators": (0, 1)},
    models.Wiener: _FILTER | {"map": _MAPS},
    models.Hammerstein: _FILTER | {"map": _MAPS, "integrators": (0, 1)},
    models.HammersteinWiener: _FILTER | {"map": _MAPS},
    models.WienerHammerstein: _FILTER
    | {"order": _ORDERS[:5], "map": _MAPS, "branches": (None, 2, 3), "integrators": (0, 1)},
    models.Hysteresis: {"plays": (1, 2, 4, 8)} | _FILTER | {"map": ({"degree": 1}, *_MAPS)},
    models.Oscillator: {
        "damper": (1, 4, 8, 16, 24),
        "drive": (1, 2, 4, 8),
        "spring": (0, 1, 3, 6),
        "na": (0, 1, 2),
        "hysteresis": (False, True),
        "nb": (1, 2, 4),
        "shift": _SHIFTS,
        "nonlinearity": ("spline", "polynomial"),
        "friction": (False, True),
        "measures": ("position", "speed"),
    },
    models.NARX: _FILTER | {"degree": (2, 3, 4, 5), "max_terms": (12, 24, 48, 80)},
    models.PWA: _FILTER,
    models.RNN: _FILTER
    | {
        "hidden": ((5,), (10,), (10, 10), (16, 12)),
        "activation": ("sigmoid", "tanh"),
        "draw": _DRAWS,
    },
    models.Volterra: {"memory": (5, 10, 20, 40), "degree": ({"order": 2}, {"order": 3})},
    models.FractionalHammerstein: {"order": (1, 2, 3), "degree": (1, 3, 5)},
    models.GRU: {"hidden": (2, 3, 5, 8, 12), "draw": _DRAWS},
    models.StateSpace: {
        "na": _ORDERS,
        "shift": _FILTER["shift"],
        "hidden": (4, 8, 12, 20, 32),
        "part": (
            *[{"nonlinearity": "polynomial", "degree": degree} for degree in (5, 3)],
            *[{"activation": activation} for activation in ("tanh", "elu", "relu")],
        ),
        "linear_input": (False, True),
        "linear_output": (False, True),
        "draw": _DRAWS,
    },
}


@dataclass(frozen=True)
class Hints:
    """What closed-form estimates say of the data."""

    order: int
    delays: tuple[int, ...]
    n_outputs: int
    saturates: bool

    @property
    def wide(self) -> bool:
        """So many channels that a search has time for only a dozen or two structures."""
        return len(self.delays) * self.n_outputs >= 4


class Move(NamedTuple):
    """One rung up (`way` is 1) or down (-1)."""

    family: type[Model]
    ladder: str
    way: int


@dataclass(frozen=True)
class Structure:
    """A family, and the place on each of its ladders."""

    family: type[Model]
    places: tuple[int, ...]
    hints: Hints = field(compare=False)

    @classmethod
    def near(cls, family: type[Model], hints: Hints, **wanted: Any) -> "Structure":
        """The nearest rungs; the first, on a ladder that is not named."""
        places = []
        for name, rungs in LADDERS[family].items():
            value = wanted.get(name, 0 if name == "shift" else rungs[0])
            exact = value in rungs
            places.append(rungs.index(value if exact else min(rungs, key=lambda r: abs(r - value))))
        return cls(family, tuple(places), hints)

    @property
    def rungs(self) -> dict[str, Any]:
        ladders = LADDERS[self.family].items()
        return {name: rungs[i] for (name, rungs), i in zip(ladders, self.places, strict=True)}

    @property
    def options(self) -> dict[str, Any]:
        """The model's arguments, its channels left out."""
        rungs, options = self.rungs, {}
        if "order" in rungs:
            options = {"na": rungs["order"], "nb": rungs.pop("order") + rungs.pop("spare", 0)}
        if "shift" in rungs:
            delays = [_shifted(delay, rungs["shift"]) for delay in self.hints.delays]
            options["nk"] = delays if len(set(delays)) > 1 else delays[0]
        for name, rung in rungs.items():
            if name not in ("shift", "draw"):
                options |= rung if isinstance(rung, dict) else {name: rung}
        if self.family is models.StateSpace:
            options["saturation"] = self.hints.saturates
            if "degree" in options:
                del options["hidden"]
        if self.family is models.Oscillator and all(options[name] < 2 for name in _CURVES):
            del options["nonlinearity"]
        return {name: value for name, value in options.items() if value is not None}

    @cached_property
    def key(self) -> str:
        """Equal for structures that give the same fit."""
        random = "hidden" in self.options
        return f"{self.family.__name__} {self.options} {self.rungs['draw'] if random else ''}"

    def build(self) -> Model:
        channels = {"n_inputs": len(self.hints.delays), "n_outputs": self.hints.n_outputs}
        return self.family(**self.options, **channels)

    @cached_property
    def neighbours(self) -> list[tuple[Move, "Structure"]]:
        """On each ladder, the next rung up that makes a difference; then the next one down."""
        found = []
        for way in (1, -1):
            for i, (name, rungs) in enumerate(LADDERS[self.family].items()):
                further = range(self.places[i] + way, len(rungs) if way > 0 else -1, way)
                moved = (
                    replace(self, places=(*self.places[:i], to, *self.places[i + 1 :]))
                    for to in further
                )
                if other := next((other for other in moved if other.key != self.key), None):
                    found.append((Move(self.family, name, way), other))
        return found


def _shifted(delay: int, shift: int | str) -> int:
    """A slow onset makes an estimated delay too long, so some rungs go most of the way to zero."""
    if isinstance(shift, int):
        return max(delay + shift, 0)
    return min({"zero": 0, "one": 1, "half": delay // 2}[shift], max(delay - 2, 0))


def openings(hints: Hints) -> list[Structure]:
    """One or a few structures of each family, the quickest and the likeliest first."""
    n, cubic, spline = max(hints.order, 2), _MAPS[1], _SPLINES[1]
    states, part = min(n + hints.n_outputs - 1, 8), LADDERS[models.StateSpace]["part"]
    short = "one" if max(hints.delays) > 2 else 0
    network = {"hidden": 12, "part": part[3], "linear_output": True}
    polynomial = {"part": part[1], "linear_output": True, "linear_input": True}
    mass = {"spring": 3, "drive": 2, "friction": True}
    wanted: list[_Opening] = [
        (models.Linear, {"order": hints.order}),
        (models.Wiener, {"order": n, "map": cubic}),
        (models.Hammerstein, {"order": n, "map": cubic}),
        (models.StateSpace, {"na": states, "hidden": 8, "part": part[2]}),
        (models.NARX, {"order": min(n + 2, 4), "spare": 3, "degree": 3, "max_terms": 48}),
        (models.GRU, {"hidden": 5}),
        (models.StateSpace, network | {"na": 2, "shift": short}),
        (models.WienerHammerstein, {"order": min(n, 3), "spare": 1, "shift": -2, "map": spline}),
        (models.Oscillator, mass | {"na": 1, "shift": short}),
        (models.Oscillator, {"damper": 8, "friction": True, "shift": short}),
        (models.Hysteresis, {"plays": 4, "order": min(n, 3), "spare": 1, "map": cubic}),
        (models.StateSpace, network | {"na": min(states, 3)}),
        (models.HammersteinWiener, {"order": min(n, 3), "map": spline}),
        (models.StateSpace, polynomial | {"na": 3}),
        (models.Volterra, {"memory": 10, "degree": {"order": 3}}),
        (models.Oscillator, mass | {"damper": 4, "hysteresis": True}),
        (models.StateSpace, network | {"na": 2, "hidden": 8, "part": part[4], "shift": short}),
        (models.StateSpace, polynomial | {"na": 2, "shift": short}),
        (models.Linear, {"order": max(hints.order - 1, 1), "spare": 1, "integrators": 1}),
        (models.RNN, {"order": min(n, 4), "hidden": (10, 10)}),
        (models.PWA, {"order": 2}),
        (models.StateSpace, polynomial | {"na": 3, "linear_input": False}),
        (models.FractionalHammerstein, {"order": 2, "degree": 3}),
    ]
    if hints.wide:
        wanted = _for_many_channels(wanted, hints.n_outputs, states, n)
    return [Structure.near(family, hints, **rungs) for family, rungs in wanted]


def _for_many_channels(usual: list[_Opening], outputs: int, states: int, n: int) -> list[_Opening]:
    """Models whose channels share their states come early: the others grow with every pair of an
    input and an output. Those with fewer states than outputs are left out."""
    part = LADDERS[models.StateSpace]["part"]
    first: list[_Opening] = [
        usual[0],
        (models.StateSpace, {"na": states, "hidden": 8, "part": part[2], "linear_output": True}),
        (models.StateSpace, {"na": states + 2, "hidden": 8, "part": part[3]}),
        (models.Hammerstein, {"order": n, "map": _MAPS[1]}),
        (models.NARX, {"order": 2, "degree": 2, "max_terms": 48 / outputs}),
        (models.GRU, {"hidden": max(states + 2, 5)}),
        (models.HammersteinWiener, {"order": min(n, 3), "map": _SPLINES[0]}),
    ]
    return first + [
        (family, rungs)
        for family, rungs in usual
        if family not in {family for family, _ in first} or rungs.get("na", 0) >= outputs
    ]
