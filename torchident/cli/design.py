"""`torchident design`: an input signal for the rig."""

from collections.abc import Sequence

from torchident.cli import options
from torchident.errors import InputError

_SIGNALS = {
    "prbs": "two levels: the most power, but blind to a nonlinearity at the input",
    "multisine": "equal power at every frequency in --band",
    "chirp": "a sine that sweeps through --band",
    "random_steps": "random levels, each held for about --hold: suits most nonlinear plants",
}


def main(arguments: Sequence[str]) -> int:
    kinds = "\n".join(f"  {name:<14}{use}" for name, use in _SIGNALS.items())
    parser = options.command(
        "design",
        f"Write an input signal as CSV, with a time column.\n\n{kinds}",
        "random_steps --samples 5000 --dt 0.01 --low 0 --high 10 --hold 0.2 -o signal.csv",
    )
    add = parser.add_argument
    add("signal", choices=_SIGNALS)
    add("--samples", type=int, default=2000, help="(default: %(default)s)")
    add("--dt", type=float, default=1.0, metavar="SECONDS", help="(default: %(default)s)")
    add("--low", type=float, help="the least value (default: -1)")
    add("--high", type=float, help="the greatest value (default: 1)")
    add("--hold", type=float, metavar="SECONDS", help="(default: 1 sample for prbs, else 10)")
    add("--band", type=float, nargs=2, metavar="HZ", help="(default: up to 1/4 of the sample rate)")
    add("--names", nargs="+", default=["u"], metavar="NAME", help="one for each input (default: u)")
    add("--seed", type=int, help="(default: 0)")
    options.add_output(parser)
    given = parser.parse_args(arguments)
    path = options.new_output(given)
    unused = "band" if given.signal in ("prbs", "random_steps") else "hold"
    if getattr(given, unused) is not None:
        raise InputError(f"{given.signal} takes no --{unused}")
    if len({"time", *given.names}) <= len(given.names):
        raise InputError("--names must differ from each other and from time")

    import numpy as np

    from torchident.data import signals
    from torchident.data.writing import write_table

    chosen = {name: getattr(given, name) for name in ("low", "high", "hold", "band", "seed")}
    chosen = {name: value for name, value in chosen.items() if value is not None}
    make = getattr(signals, given.signal)
    u = make(given.samples, given.dt, channels=len(given.names), **chosen)
    time = np.round(np.arange(len(u)) * given.dt, 12 - int(np.log10(len(u) * given.dt)))
    write_table(path, {"time": time} | dict(zip(given.names, u.T, strict=True)))
    print(f"Wrote {path}: {len(u):,} samples over {len(u) * given.dt:g} s")
    return 0
