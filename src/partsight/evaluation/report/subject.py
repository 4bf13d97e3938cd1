"""What a report is about."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass

from partsight.runtime.card import ModelCard


@dataclass(frozen=True)
class Subject:
    name: str
    card: ModelCard | None = None  # None for a file of detections
    history: Sequence[dict[str, float]] = ()
    # Of the images that it is scored on:
    trained_on: int | None = 0  # or that are copies of images that it has met; None if that is not known
    tuned_on: int = 0
    _: KW_ONLY
    data: str = "its validation images"
    sha256: str = ""
    notes: Sequence[str] = ()  # whatever else bears on the figures

    @property
    def parts(self) -> list[str]:
        return self.card.with_role("part") if self.card else []

    def caveats(self) -> Iterator[str]:
        if self.trained_on is None:
            yield "Whether these images trained the detector is not known. If so, the figures are too good."
        elif self.trained_on:
            yield (
                f"{self.trained_on} of these images, or copies of them, trained or tuned the model, so the "
                "figures are too good. Score it on new photographs."
            )
        elif self.tuned_on:
            yield (
                "These images were kept out of training, but they chose the thresholds, so the figures are a "
                "little too good. The qualify command, on new photographs, gives figures to sign."
            )
        yield from self.notes
