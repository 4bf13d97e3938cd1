"""The tools that look at a photograph. Which of them run is settled when a model is opened.

What a user gives can only add to them: each is opened for whatever it needs, and none stands in for another.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from partsight.errors import ModelError
from partsight.geometry.fit import Fit
from partsight.geometry.references import References
from partsight.runtime.anomaly_map import AnomalyMap
from partsight.runtime.anomaly_memory import AnomalyMemory
from partsight.runtime.card import Designs
from partsight.runtime.model_folder import REFERENCES
from partsight.runtime.references import read_allowances, unpacked
from partsight.runtime.tools.designs import DesignFinder, difference
from partsight.runtime.tools.memory import MemoryTool
from partsight.runtime.tools.view import Findings, Tool, View

if TYPE_CHECKING:
    from partsight.runtime.detector import Detector

DETECTOR, MEMORY, DIFFERENCE = "detector", "anomaly memory", "reference difference"


def _detector(model: "Detector") -> Tool | None:
    preprocessing = model.card.preprocessing

    def run(view: View) -> Findings:
        resized = preprocessing.apply(view.rgb) if preprocessing.ace_slope else view.frame
        return Findings(model.objects(view.rgb, resized, view.fit, view.min_score))

    return run if model.graph else None


def _memory(model: "Detector") -> Tool | None:
    card = model.card
    return (
        MemoryTool(card, AnomalyMemory(card.anomalies, model.read_part, model.threads))
        if card.anomalies
        else None
    )


def _difference(model: "Detector") -> Tool | None:
    return partial(difference, read_allowances(model.card, model.read_part)) if model.locator else None


# Each opens its tool for a model, or gives None if the model lacks what the tool needs.
TOOLS: dict[str, Callable[["Detector"], Tool | None]] = {
    DETECTOR: _detector,
    MEMORY: _memory,
    DIFFERENCE: _difference,
}


class Toolbox:
    def __init__(self, model: "Detector") -> None:
        self.card, designs = model.card, model.card.references or Designs()
        self.tools = {name: tool for name, open_tool in TOOLS.items() if (tool := open_tool(model))}
        stored = model.locator.references if model.locator else References()
        if not {each.sha256 for each in stored} >= {*designs.measured}:
            stored = unpacked(model.read_part(REFERENCES), self.card.preprocessing.bit_depth)
        self._design_of = DesignFinder(designs, stored)

    def view(
        self,
        rgb: np.ndarray,
        fit: Fit | None,
        min_score: float | None = None,
        blanks: Sequence[np.ndarray] = (),
    ) -> View:
        return View(rgb, self.card, fit, self._design_of(fit) if fit else None, min_score, blanks)

    def anomaly_map(self, rgb: np.ndarray, fit: Fit | None) -> AnomalyMap:
        view = self.view(rgb, fit)
        found = [tool(view) for name, tool in self.tools.items() if name != DETECTOR]
        if not (maps := [each.anomalies for each in found if each.anomalies]):
            raise ModelError("This model is from before anomalies were learnt. Train it again, with --from.")
        return AnomalyMap.hottest(maps)
