"""How each model is trained, by name."""

from partsight.training.plans.default import DefaultPlan, FastPlan
from partsight.training.plans.faster_rcnn import FasterRcnnPlan
from partsight.training.plans.plan import Plan
from partsight.training.plans.ssd import SsdPlan

PLANS: dict[str, type[Plan]] = {
    "default": DefaultPlan,
    "fast": FastPlan,
    "ssd300": SsdPlan,
    "fpef-ssd300": SsdPlan,
    "faster-rcnn": FasterRcnnPlan,
    "ace-faster-rcnn": FasterRcnnPlan,
}
