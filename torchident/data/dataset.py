"""The records that a job trains on, and those that it is scored on."""

from dataclasses import dataclass, field

from torchident.data.record import Data
from torchident.errors import require_count


@dataclass(frozen=True)
class Dataset:
    """Training and test records.

    The first `warmup` samples of a test record set the state and are not scored.
    `truth` holds an example plant's parameters, for reports only.
    """

    train: list[Data]
    test: list[Data] = field(default_factory=list)
    warmup: int = 50
    truth: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_count("warmup", self.warmup)
