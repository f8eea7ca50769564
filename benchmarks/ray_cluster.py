"""Check that a sweep on a Ray cluster of two nodes gives the results of the serial sweep.

    python benchmarks/ray_cluster.py     # on Linux, in an environment with the `ray` extra

Everything runs in namespaces of its own, with no network but loopback, and ends with this script.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

TORCHIDENT = Path(sys.executable).with_name("torchident")
NODES = ("head", "worker")
SWEEP = ["model=wiener,hammerstein", "algo=pso,gradient", "seed=0,1"]
ISOLATED = ["unshare", "--map-root-user", "--net", "--uts", "--pid", "--kill-child", "--mount-proc"]


def sweep(folder: Path, *options: str) -> list[dict[str, Any]]:
    """Each job's metrics, less its duration."""
    began = time.perf_counter()
    command = [str(TORCHIDENT), "train", "-m", f"hydra.sweep.dir={folder}"]
    subprocess.run([*command, *SWEEP, *options], check=True)
    print(f"{folder.name}: {time.perf_counter() - began:.0f} s", flush=True)
    files = sorted(folder.glob("*/metrics.json"))
    return [json.loads(file.read_bytes()) | {"seconds": None} for file in files]


def compare(home: Path) -> bool:
    # Without this file Ray asks cloud metadata services where it is, even with statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(
        HOME=str(home),
        RAY_TMPDIR=str(home),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # on any system, or it seeks a route to the internet
        TORCHIDENT_CACHE=str(home / "driver"),
    )
    from ray.cluster_utils import Cluster  # Ray reads the environment as it is imported

    cluster = Cluster()
    for node in NODES:  # a kernel cache of its own shows afterwards that a node did work
        cache = {"TORCHIDENT_CACHE": str(home / node)}
        cluster.add_node(num_cpus=1, include_dashboard=False, env_vars=cache)
    address = f"hydra.launcher.ray.init.address='{cluster.address}'"
    on_ray = sweep(home / "ray_sweep", "hydra/launcher=ray", address)
    cluster.shutdown()
    serial = sweep(home / "serial_sweep")
    working = [node for node in NODES if any((home / node).rglob("*"))]
    equal = sum(a == b for a, b in zip(on_ray, serial, strict=True))
    print(f"{equal} of {len(serial)} jobs are equal bit for bit; nodes that ran jobs: {working}")
    return equal == len(serial) > 0 and len(working) == 2


def main() -> int:
    if os.getpid() != 1 or sys.argv[1:2] != ["--inside"]:
        with tempfile.TemporaryDirectory() as scratch:
            inside = [*ISOLATED, sys.executable, __file__, "--inside", scratch]
            return subprocess.run(inside, check=False).returncode
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("the network namespace has more than loopback")
    socket.sethostname("localhost")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    home = Path(sys.argv[2])
    (home / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    subprocess.run(["mount", "--bind", home / "resolv.conf", "/etc/resolv.conf"], check=True)
    return 0 if compare(home) else 1


if __name__ == "__main__":
    sys.exit(main())
