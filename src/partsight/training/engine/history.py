"""The loss and validation accuracy over a run, as `history.json` holds them."""

from dataclasses import dataclass, field
from statistics import fmean

STEPS_PER_ROW = 10


@dataclass
class History:
    rows: list[dict[str, float]] = field(default_factory=list)
    _losses: list[dict[str, float]] = field(default_factory=list, init=False)

    def add_losses(self, step: int, losses: dict[str, float]) -> None:
        self._losses.append(losses)
        if step % STEPS_PER_ROW == 0:
            means = {
                f"{part}_loss": round(fmean(row[part] for row in self._losses if part in row), 4)
                for part in losses
            }
            self.rows.append({"step": step, **means})
            self._losses.clear()

    def add_validation(self, step: int, images: int, ap: float | None, ap50: float | None) -> None:
        if ap is not None and ap50 is not None:
            self.rows.append({"step": step, "images": images, "ap": round(ap, 2), "ap50": round(ap50, 2)})

    @property
    def last_ap50(self) -> float | None:
        return next((row["ap50"] for row in reversed(self.rows) if "ap50" in row), None)
