"""What the papers' models share in training."""

from collections.abc import Callable, Iterator
from functools import partial

from partsight.models.layers.backbone import VGG16
from partsight.models.layers.vgg import is_vgg
from partsight.training.batches.crops import CropSampler
from partsight.training.batches.examples import Batch, Example, in_epochs
from partsight.training.batches.image_store import ImageStore
from partsight.training.plans.optimisers import adamw, papers_sgd, warm_up
from partsight.training.recipe import Recipe, StepContext


def papers_backbone(asked: str | None) -> str:
    backbone = asked or VGG16
    is_vgg(backbone)  # refuses any other now, before its weights are downloaded
    return backbone


def papers_images(frames: ImageStore, seed: int) -> Callable[[int, StepContext], Iterator[Example]]:
    """Draws a step's images: whole and in epochs or, with --tile, as tiles that mostly hold an object."""
    if side := frames.preprocessing.window:
        return CropSampler(frames, side=side).crops
    return lambda count, context: frames.examples(in_epochs(len(frames), seed, context.turn * count, count))


def papers_recipe(
    backbone: str,
    passes: Callable[[StepContext], list[Batch]],
    schedule: Callable[[float], float],
    remarks: tuple[str, ...],
) -> Recipe:
    """The paper's SGD on VGG-16. The light variant keeps the schedule, with AdamW to need fewer steps."""
    if is_vgg(backbone):
        return Recipe(passes, papers_sgd, lambda context: schedule(context.progress), remarks=remarks)
    return Recipe(
        passes,
        partial(adamw, backbone_rate=1e-4, new_rate=4e-4),
        lambda context: warm_up(context.step) * schedule(context.progress),
        max_gradient_norm=10,
        remarks=remarks,
    )
