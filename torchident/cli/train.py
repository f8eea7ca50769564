"""`torchident train`: one fit, composed by Hydra."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from torchident.cli import USER_FAULTS, one_line
from torchident.cli.overrides import to_hydra
from torchident.errors import InputError
from torchident.files import write_atomically

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def main(arguments: Sequence[str]) -> int:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors reach us, and become one line
    before, sys.argv = sys.argv, ["torchident train", *to_hydra(arguments)]
    try:
        hydra.main(str(CONF), "train", version_base="1.3")(train)()
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        raise InputError(
            f"{group} must be one of {', '.join(error.options or [])}, not {name!r}"
        ) from error
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(f"{str(error).splitlines()[0]} (see torchident train --help)") from error
    finally:
        sys.argv = before
    return 0


def train(composed: DictConfig) -> None:
    folder = Path(HydraConfig.get().runtime.output_dir)
    config: Any = OmegaConf.to_container(composed, resolve=True)
    try:
        _run(config, folder)
    except USER_FAULTS as error:  # Hydra would print a line of its own before ours
        raise SystemExit(f"error: {one_line(error)}") from error
    finally:
        with contextlib.suppress(OSError):
            folder.rmdir()  # Hydra made it; it is empty only if the run never began


def _run(config: dict[str, Any], folder: Path) -> None:
    from torchident.cli.job import assemble

    job = assemble(config)
    model = job.target(**job.arguments)

    from torchident.cli.summary import print_summary
    from torchident.training.fitting import fit
    from torchident.training.progress import Progress

    dataset = job.dataset
    result = fit(
        model,
        dataset.train,
        job.algo,
        seed=config["seed"],
        test=dataset.test,
        truth=dataset.truth,
        folder=folder,
        callbacks=[Progress()],
        **job.options,
    )
    resolved = job.config | {"algo": {"name": result.algo}, "fit": job.options | result.options}
    write_atomically(folder / "config.yaml", OmegaConf.to_yaml(resolved))
    print_summary(result)
