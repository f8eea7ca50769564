"""model=auto against each example plant's true family, by free-run error on the validation data."""

import yaml
from hydra.utils import get_object

import torchident as ti
from torchident.cli.train import CONF

_SAME_PLANT = ("auto", "gru", "lstm")  # as another model's


def report(seeds: int) -> None:
    """One seed: a search takes half a minute."""
    print(
        "\n| Plant | True family | Search | Ratio | Winner | Seconds |\n|---|---|---|---|---|---|"
    )
    for path in sorted((CONF / "model").glob("*.yaml")):
        if path.stem in _SAME_PLANT:
            continue
        config = yaml.safe_load(path.read_text())
        records = get_object(config["example"]["data"]["_target_"])().train
        true = ti.fit(get_object(config["_target_"])(**config["example"].get("model", {})), records)
        found = ti.search(records)
        ours, theirs = (
            next(score.rmse for score in result.scores if score.split == "validation")
            for result in (found, true)
        )
        cells = [path.stem, f"{theirs:.4g}", f"{ours:.4g}", f"{ours / theirs:.2f}"]
        print(
            "|",
            " | ".join([*cells, type(found.model).__name__, f"{found.seconds:.0f}"]),
            "|",
            flush=True,
        )
