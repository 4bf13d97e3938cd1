"""How each model is trained, by name."""

from partsight.training.families.default import DefaultPlan, FastPlan
from partsight.training.families.faster_rcnn import FasterRcnnPlan
from partsight.training.families.plan import Plan
from partsight.training.families.ssd import SsdPlan

PLANS: dict[str, type[Plan]] = {
    "default": DefaultPlan,
    "fast": FastPlan,
    "ssd300": SsdPlan,
    "fpef-ssd300": SsdPlan,
    "faster-rcnn": FasterRcnnPlan,
    "ace-faster-rcnn": FasterRcnnPlan,
}
