"""model=auto beside the peers on simulated rigs, each with a training and a test record.

An error is the free run's test RMSE in units of the noise, so 1 is the best possible. The peers
have the recipes that they get for a file in `accuracy`, and no hint either. The search was
developed on seed 0; any other seed draws other constants, inputs and noise.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import tables
from benchmarks.accuracy import GENERAL, errors, fit_ours, fit_peer
from benchmarks.processes import PEERS, peers_python
from benchmarks.rigs.systems import RIGS, record


def main(arguments: Sequence[str]) -> int:
    parser = tables.options("rigs", __doc__, RIGS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--peers", type=Path, default=PEERS, help="the peers' environment")
    given = parser.parse_args(arguments)
    names, python = tables.chosen(given.rows, RIGS), peers_python(given.peers)
    header = ["Rig", "Samples", "`model=auto`", "Seconds", *GENERAL]
    table = tables.Table("rigs", header, 1, tables.DOCS if given.write else None)
    for name in names[:1] if given.quick else names:
        data, noise = record(name, given.seed)
        words = ["model=auto", *["model.budget=2"] * given.quick]
        fits = [fit_ours(data, words, 0)]
        fits += [fit_peer(python, data, peer, options) for peer, options in GENERAL.items()]
        ours, *theirs = (
            tables.figure(np.sqrt(np.mean((errors(data, runs) / noise) ** 2))) for _, runs in fits
        )
        table.add(name, f"{len(data.train[0]):,}", ours, tables.figure(fits[0][0]), *theirs)
    return 0
