"""Plans for a few drawn images, and what their recipes give."""

from pathlib import Path

import numpy as np
from PIL import Image

from partsight.data.dataset import Dataset, Sample
from partsight.training.options import Options
from partsight.training.plans import PLANS
from partsight.training.plans.plan import PlanInputs
from partsight.training.recipe import StepContext
from partsight.training.roles import infer_roles


def drawn(folder, size=(200, 150), boxes=((10, 20, 40, 60), (120, 80, 180, 140)), count=4):
    """Images with a white first object. The second is black like the ground, and difficult."""
    samples, boxes = [], np.array(boxes, float)
    image = Image.new("RGB", size)
    image.paste("white", tuple(boxes[0].astype(int).tolist()))
    for index in range(count):
        path, rows = folder / f"{index}.bmp", np.arange(len(boxes))
        image.save(path)
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        samples.append(Sample(path, path.name, *size, boxes, 0 * rows, rows == 1, rows < 0, areas))
    return Dataset(("nut",), tuple(samples), "voc")


def plan_for(model, train, **options):
    plan = PLANS[model].make(PlanInputs(model, train, Options(data="data", out=Path("model"), **options)))
    return plan.model_copy(update={"roles": infer_roles(train, plan.held_by_good, {})})


def step_context(step, of=100):
    return StepContext(step, step / of, np.random.default_rng(step), step)


def white_box(image):
    rows, columns = np.nonzero(image[..., 0].numpy() > 127)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
