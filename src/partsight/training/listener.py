"""How a caller follows a training run."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from partsight.runtime.card import ModelCard


@dataclass(frozen=True)
class Status:
    step: int
    progress: float  # from 0 to 1
    seconds_left: float
    loss: float
    ap50: float | None  # of the last validation pass


class Listener:
    """Hears nothing. Override what you want to hear. Of several processes, only the first is heard."""

    def say(self, sentence: str) -> None:
        """A fact about the data, the plan or the stage reached."""

    def show(self, status: Status) -> None:
        """Called after every step."""

    def finish(self, card: "ModelCard") -> None:
        """Called once the model folder is written."""
