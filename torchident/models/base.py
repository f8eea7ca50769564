"""The base of every model: what a user can do with one, in physical units."""

import contextlib
import inspect
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from torchident import limits
from torchident.arrays import Array
from torchident.data.record import Data, as_signal, require_same_dt
from torchident.errors import DivergenceError, InputError, TorchidentWarning, require_count
from torchident.layers.bounded import Bounded
from torchident.layers.noise_filter import NoiseFilter
from torchident.layers.text import at_lag, linear_combination
from torchident.models import running
from torchident.models.calibration import Calibration
from torchident.models.loops import tensors_of
from torchident.scan.loop import scan

if TYPE_CHECKING:
    from os import PathLike

_global_settings = threading.RLock()


@contextlib.contextmanager
def _in_double_precision() -> Iterator[None]:
    with _global_settings:
        before = torch.get_default_dtype()
        torch.set_default_dtype(torch.float64)
        try:
            yield
        finally:
            torch.set_default_dtype(before)


class _Built(type):
    """Builds a model in float64, and keeps the constructor's arguments for saving."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        with _in_double_precision():
            model = super().__call__(*args, **kwargs)
        signature = inspect.signature(model.__init__)
        given = signature.bind(*args, **kwargs)
        given.apply_defaults()
        model.arguments = {}
        for name, value in given.arguments.items():
            spread = signature.parameters[name].kind == inspect.Parameter.VAR_KEYWORD
            model.arguments |= value if spread else {name: value}
        count = sum(parameter.numel() for parameter in model.parameters())
        require_count("the number of parameters", count, 0, limits.PARAMETERS)
        return model.double()


class Model(nn.Module, metaclass=_Built):
    """A model of whole sequences: `forward` maps (batch, time, input) to (batch, time, output).

    `forward` sees physical units, or signals of about unit size if the class sets `scaled`.
    `noise_ma` and `noise_ar` are the orders of a model of the noise on the outputs.
    """

    scaled = False
    algorithm: ClassVar[str] = "lm"  # the one that suits it best
    regularization: ClassVar[float | str] = 0.0  # unless a fit asks for another
    focus: ClassVar[str] = "simulation"  # likewise
    feeds_back: ClassVar[bool] = False  # whether `observe` puts measured outputs in the state
    one_step_first: ClassVar[bool] = False  # whether its starts should learn to predict first
    long_memory: ClassVar[bool] = True  # whether a run needs every input since the record began
    n_states = 0
    transient = 0  # first samples that depend on unknown earlier inputs and on no estimated state
    arguments: dict[str, Any]

    def __init__(
        self, n_inputs: int = 1, n_outputs: int = 1, *, noise_ma: int = 0, noise_ar: int = 0
    ) -> None:
        super().__init__()
        self.n_inputs = require_count("n_inputs", n_inputs, 1, limits.CHANNELS)
        self.n_outputs = require_count("n_outputs", n_outputs, 1, limits.CHANNELS)
        self.noise = NoiseFilter(n_outputs, noise_ma, noise_ar)
        self.calibration = Calibration.neutral(n_inputs, n_outputs)

    @property
    def dt(self) -> float:
        """The sample time, which a fit takes from its data."""
        return self.calibration.dt

    @dt.setter
    def dt(self, seconds: float) -> None:
        self.calibration.dt = float(seconds)

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.calibration.inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.calibration.outputs

    @property
    def fitted(self) -> bool:
        return self.calibration.error is not None

    def simulate(self, u: Any, y_init: Any = None, *, x0: Any = None) -> Array:
        """The free run for u, (time,) or (time, input), or for the inputs of a `Data`.

        It starts from rest, from the state that best explains the first outputs `y_init`, or
        from the state `x0`. One output comes back as (time,) if u came that way.
        """
        inputs = self._inputs(u)
        if y_init is not None and x0 is not None:
            raise InputError("give y_init or x0, not both")
        if x0 is not None and np.shape(x0) != (self.n_states,):
            raise InputError(
                f"x0 has shape {np.shape(x0)}, but the model has {self.n_states} states"
            )
        first = None if y_init is None else self._outputs(y_init, "y_init", len(inputs))
        return self._checked(running.simulate(self, inputs, first, x0), inputs, u)

    def predict(self, u: Any, y: Any = None, horizon: int = 1) -> Array:
        """Each y[t] as predicted from rest, all inputs, and the outputs up to t - horizon.

        Outputs inform a model through its noise model, or where it feeds them back. Any other
        model has nothing to learn from them, and predicts its free run.
        """
        inputs = self._inputs(u)
        outputs = self._outputs(u if y is None else y, "y", len(inputs), exactly=True)
        ahead = require_count("horizon", horizon, 1)
        return self._checked(running.predict(self, inputs, outputs, ahead), inputs, u)

    def save(self, path: "str | PathLike[str]") -> None:
        """Write a file that `torchident.load` opens."""
        from torchident.models.storage import save

        save(self, path)

    def starts(self, records: Sequence[Data], rng: np.random.Generator) -> Iterator[Self]:
        """Set the parameters from the records, as `forward` sees them, and yield the model, once
        for each start that is worth trying. By default there is one: the present values."""
        yield self

    def simpler(self) -> "Model | None":
        """A smaller model to fit first, where that leads to better starts than the data alone."""
        return None

    def starts_from(self, simpler: Any, records: Sequence[Data]) -> Iterator[Self]:
        """As `starts`, given that model, fitted."""
        raise NotImplementedError

    def redraw(self, rng: np.random.Generator) -> None:
        """Move to a random point, for a restart: torch's layers reset themselves, parameters
        with two bounds are drawn between them, and the rest change by about half their size."""
        with _global_settings, torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(int(rng.integers(2**62)))
            for module in self.modules():
                if callable(reset := getattr(module, "reset_parameters", None)):
                    reset()
                    continue
                for p in filter(lambda p: p.requires_grad, module.parameters(recurse=False)):
                    p.mul_(torch.randn_like(p).mul(0.5).exp())
                    if isinstance(p, Bounded):
                        between = torch.lerp(p.low, p.high, torch.rand_like(p))
                        p.copy_(torch.where(between.isfinite(), between, p.clamp(p.low, p.high)))

    def penalized(self) -> Iterator[nn.Parameter]:
        """The parameters that regularisation draws to zero."""
        noise = set(self.noise.parameters())
        return (p for p in self.parameters() if not (isinstance(p, Bounded) or p in noise))

    def coefficients(self) -> dict[str, Tensor]:
        """The numbers that an engineer would report, as differentiable scalars, by name."""
        named = {
            f"{name}{list(place)}" if p.numel() > 1 else name: value
            for name, p in self.named_parameters()
            if not name.startswith("noise.")
            for place, value in zip(np.ndindex(*p.shape), p.flatten().unbind(), strict=True)
        }
        return named | self.noise.coefficients()

    def equations(self) -> list[str]:
        """The model in physical units, as lines of Python that run in turn at each sample t."""
        c = self.calibration
        u, y = [
            [
                f"d_{symbol}" if offset else symbol
                for symbol, offset in zip(symbols, offsets, strict=True)
            ]
            for symbols, offsets in zip(self.symbols(), (c.u_offset, c.y_offset), strict=True)
        ]

        def shifts(results: list[str], sources: list[str], offsets: Array) -> list[str]:
            return [
                f"{at_lag(result)} = {at_lag(source)} {'-' if offset < 0 else '+'} {abs(offset)!r}"
                for result, source, offset in zip(results, sources, offsets.tolist(), strict=True)
                if offset
            ]

        inputs, outputs = self.symbols()
        with torch.no_grad():
            lines = [*shifts(u, inputs, -c.u_offset), *self.describe(u, y)]
            return lines + shifts(outputs, y, c.y_offset) + self.noise.equations(tuple(outputs))

    def describe(self, inputs: list[str], outputs: list[str]) -> list[str]:
        """The equations between these signals, which are in physical units less their offsets."""
        named = self.coefficients()
        if len(named) > 24:
            return [f"# {type(self).__name__}, with {len(named)} parameters"]
        return [f"{name} = {linear_combination([(value, '')])}" for name, value in named.items()]

    def symbols(self) -> tuple[list[str], list[str]]:
        """The inputs' and outputs' names, as distinct identifiers."""
        symbols: list[str] = []
        for name in (*self.inputs, *self.outputs):
            symbol = re.sub(r"\W+", "_", name).strip("_")
            symbol = symbol if symbol.isidentifier() and symbol != "t" else f"s_{symbol}"
            symbols.append(f"{symbol}_{len(symbols) + 1}" if symbol in symbols else symbol)
        return symbols[: self.n_inputs], symbols[self.n_inputs :]

    def scales(self) -> tuple[Tensor, Tensor]:
        """What the model's own inputs and outputs are multiplied by to give physical units."""
        return torch.tensor(self.calibration.u_scale), torch.tensor(self.calibration.y_scale)

    def align(self, record: Data) -> Data:
        """The record with its channels in this model's order, by name where both have names."""
        counts = (len(record.inputs), len(record.outputs))
        unnamed = Calibration.neutral(self.n_inputs, self.n_outputs)
        either = {self.inputs + self.outputs, record.inputs + record.outputs}
        if self.fitted:
            require_same_dt(self.dt, record.dt)
        if self.fitted and unnamed.inputs + unnamed.outputs not in either:
            return record.select(self.inputs, self.outputs)
        if counts != (self.n_inputs, self.n_outputs):
            raise InputError(
                f"the data has {counts[0]} inputs and {counts[1]} outputs, but the model has "
                f"n_inputs={self.n_inputs} and n_outputs={self.n_outputs}"
            )
        return record

    def get_extra_state(self) -> dict[str, Any]:
        return self.calibration.to_plain()

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.calibration = Calibration.from_plain(state)

    def _inputs(self, u: Any) -> Array:
        signal = self.align(u).u if isinstance(u, Data) else _channels(u, "u", self.inputs)
        if np.isnan(signal).any():
            sample = np.argwhere(np.isnan(signal))[0, 0]
            raise InputError(f"u is missing at sample {sample}: run each side of the gap alone")
        return signal

    def _outputs(self, y: Any, name: str, length: int, exactly: bool = False) -> Array:
        signal = self.align(y).y if isinstance(y, Data) else _channels(y, name, self.outputs)
        if len(signal) > length or (exactly and len(signal) < length):
            raise InputError(f"u has {length} samples but {name} has {len(signal)}")
        return signal

    def _checked(self, y: Array, inputs: Array, given: Any) -> Array:
        outside = self.calibration.extrapolation(inputs)
        if not np.isfinite(y).all():
            message = f"the model diverged at sample {np.argwhere(~np.isfinite(y))[0, 0]}"
            raise DivergenceError(f"{message}; {outside}" if outside else message)
        if outside:
            warnings.warn(outside, TorchidentWarning, stacklevel=3)
        flat = self.n_outputs == 1 and not isinstance(given, Data) and np.ndim(given) == 1
        return y[:, 0] if flat else y


class RecurrentModel(Model):
    """A model with a state, whose equations are written once, as `step`."""

    long_memory = False

    def __init__(
        self,
        n_inputs: int = 1,
        n_outputs: int = 1,
        n_states: int = 0,
        *,
        noise_ma: int = 0,
        noise_ar: int = 0,
    ) -> None:
        super().__init__(n_inputs, n_outputs, noise_ma=noise_ma, noise_ar=noise_ar)
        self.n_states = require_count("n_states", n_states)

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        """The next state and the present output. Features are on the last axis."""
        raise NotImplementedError(f"{type(self).__name__} must define step(x, u)")

    def observe(self, x_next: Tensor, y: Tensor) -> Tensor:
        """The next state, had the present output been `y`. Needed where `feeds_back` is set."""
        return x_next

    def guess_state(self, u: Array, y: Array) -> Array | None:
        """A first guess of the state at the start of these signals, if rest is a poor one."""
        return None

    def forward(self, u: Tensor, x0: Tensor | None = None) -> Tensor:
        """Outputs (..., time, output) for u (..., time, input), from `x0` or the zero state."""
        batch = u.reshape(-1, *u.shape[-2:])
        start = u.new_zeros(self.n_states) if x0 is None else x0
        start = start.expand(*u.shape[:-2], -1).reshape(len(batch), self.n_states)
        y = scan(self.step, list(tensors_of(self).values()), start, batch, self)
        return y.reshape(*u.shape[:-1], -1)


def _channels(values: Any, name: str, channels: tuple[str, ...]) -> Array:
    if set(channels) <= set(getattr(values, "columns", ())):
        values = values[list(channels)]
    signal = as_signal(values, name, channels)
    if signal.shape[1] != len(channels):
        raise InputError(
            f"{name} has shape {np.shape(values)}, but the model takes (time, {len(channels)})"
        )
    return signal
