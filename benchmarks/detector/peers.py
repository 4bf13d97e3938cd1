"""Train two other detectors for the same minutes, and score them on the test images.

    python -m benchmarks.detector.peers DATA [--sets bolts pcb screws] [--peers yolo26n] [--minutes 5]
        [--size 256] [--yolo yolo26n.pt]

Needs `pip install ultralytics`, which Partsight itself never imports. Without --yolo, YOLO starts from random
weights, which understates it. The peers learn from all training images, and their minutes hold only training.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch.utils._pytree import tree_map
from torchvision.models import resnet18
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.ops import FrozenBatchNorm2d
from torchvision.transforms.functional import to_tensor

from benchmarks.common.markdown import header, row
from benchmarks.common.processes import partsight, scores
from benchmarks.common.script import parser_for, require, workplace
from partsight.data.dataset import Dataset
from partsight.data.reading import read_dataset
from partsight.detections import Detections
from partsight.images import find_images, read_rgb
from partsight.models.layers.backbone import RESNET18, fetch_weights
from partsight.training.engine.hardware import has_bfloat16, keeping_freed_memory
from partsight.training.plans.optimisers import flat_then_linear, warm_up

PEERS = "faster-rcnn", "yolo26n"
Trained = tuple[Callable[[Path], Detections], int]  # a detector, and the images that it learnt from


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=("bolts", "pcb", "screws"))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--yolo", type=lambda name: Path(name).absolute(), default=None)
    parser.add_argument("--size", type=int, help="the pixels of a side, in place of each peer's default")
    options = parser.parse_args()
    if "yolo26n" in options.peers:
        require("ultralytics")
    peers = {"faster-rcnn": faster_rcnn, "yolo26n": partial(yolo, weights=options.yolo or "yolo26n.yaml")}
    threads = torch.get_num_threads()
    header("Set", "Peer", "AP", "AP50", "Images trained on")
    for name in options.sets:
        data = options.data.absolute() / name
        for peer in options.peers:
            torch.set_num_threads(threads)  # Ultralytics leaves one less
            with workplace() as scratch, chdir(scratch), redirect_stdout(sys.stderr):
                with keeping_freed_memory():
                    detect, shown = peers[peer](data / "train", 60 * options.minutes, options.size)
                with Path("found.jsonl").open("w") as file:
                    for path in find_images(data / "test"):
                        record = {"image": path.name, "detections": detect(path).to_records()}
                        print(json.dumps(record), file=file)
                result = scores(Path("found.jsonl"), data / "test")
            row(name, peer, result["ap"], result["ap50"], shown)


def faster_rcnn(source: Path, seconds: float, size: int | None) -> Trained:
    """torchvision's, with a feature pyramid on ResNet-18, at the images' own size up to 1333 px."""
    torch.manual_seed(0)
    dataset = read_dataset(source)
    body = resnet18(norm_layer=FrozenBatchNorm2d)
    body.load_state_dict(load_file(fetch_weights(RESNET18)))
    for layer in body.conv1, body.layer1:
        layer.requires_grad_(False)
    layers = {f"layer{level + 1}": str(level) for level in range(4)}
    backbone = BackboneWithFPN(body, layers, [64, 128, 256, 512], 128)
    first = dataset.samples[0]
    network = FasterRCNN(
        backbone,
        len(dataset.classes) + 1,
        min_size=size or min(first.width, first.height, 800),
        rpn_anchor_generator=AnchorGenerator([(16 << level,) for level in range(5)], 5 * [(0.5, 1, 2)]),
        box_score_thresh=0.001,
        box_batch_size_per_image=128,
    ).to(memory_format=torch.channels_last)
    for layers in network.backbone, network.rpn.head, network.roi_heads.box_head:
        in_bfloat16(layers)
    optimiser = torch.optim.AdamW([each for each in network.parameters() if each.requires_grad], fused=True)
    started = time.monotonic()
    for step, (pixels, target) in enumerate(examples(dataset)):
        if (progress := (time.monotonic() - started) / seconds) >= 1:
            break
        optimiser.param_groups[0]["lr"] = 2e-4 * warm_up(step) * flat_then_linear(progress)
        loss = sum(network([pixels], [target]).values())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    @torch.inference_mode()
    def detect(path: Path) -> Detections:
        (found,) = network.eval()([to_tensor(read_rgb(path).copy())])
        boxes, confidence, labels = (found[key].numpy() for key in ("boxes", "scores", "labels"))
        return Detections(boxes, confidence, labels - 1, dataset.classes)

    return detect, step


def in_bfloat16(layers: torch.nn.Module) -> None:
    """Only the layers: around the whole network, it would round anchors and proposals to 8 px."""
    forward = torch.autocast("cpu", enabled=has_bfloat16())(layers.forward)
    layers.forward = lambda *inputs: tree_map(torch.Tensor.float, forward(*inputs))


def examples(dataset: Dataset) -> Iterator[tuple[torch.Tensor, dict[str, torch.Tensor]]]:
    """Whole images without end, half of them mirrored."""
    rng = np.random.default_rng(0)
    while True:
        for index in rng.permutation(len(dataset)):
            sample = dataset.samples[index]
            pixels, boxes = to_tensor(read_rgb(sample.path).copy()), torch.tensor(sample.boxes).float()
            if rng.random() < 0.5:
                pixels, boxes[:, [0, 2]] = pixels.flip(2), sample.width - boxes[:, [2, 0]]
            yield pixels, {"boxes": boxes, "labels": torch.tensor(sample.labels) + 1}


def yolo(source: Path, seconds: float, size: int | None, weights: str | Path) -> Trained:
    """Ultralytics' defaults at 640 px, under its own time limit, without validation on the way."""
    here = str(Path.cwd())
    os.environ.update(YOLO_CONFIG_DIR=here, YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    from ultralytics import YOLO

    partsight("convert", source, "set", "--format", "yolo")
    classes = read_dataset(source).classes
    paths = [str(path.absolute()) for path in find_images(Path("set"))]
    Path("train.txt").write_text("\n".join(paths))
    Path("val.txt").write_text(paths[0])  # it insists on some
    settings = {"path": here, "train": "train.txt", "val": "val.txt", "names": list(classes)}
    Path("set.yaml").write_text(json.dumps(settings))
    network, batches, threads = YOLO(weights), [], torch.get_num_threads()
    network.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))  # it would take one less
    network.add_callback("on_train_batch_start", lambda trainer: batches.append(trainer.batch_size))
    quiet = {"project": here, "val": False, "plots": False}
    network.train(data="set.yaml", time=seconds / 3600, imgsz=size or 640, amp=False, **quiet)
    network = YOLO(network.trainer.last)

    def detect(path: Path) -> Detections:
        found = network.predict(path, conf=0.001, verbose=False)[0].boxes.numpy()
        return Detections(found.xyxy, found.conf, found.cls.astype(int), classes)

    return detect, sum(batches)


if __name__ == "__main__":
    main()
