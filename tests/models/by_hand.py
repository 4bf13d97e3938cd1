"""The papers' formulas on plain numbers, and inputs to try them on."""

import math

import torch

from partsight.models.network import PADDING, Targets

NO_BOXES = torch.zeros(0, 4)


def area(box):
    return (box[2] - box[0]) * (box[3] - box[1])


def shared(a, b):
    return max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))


def iou(a, b):
    return shared(a, b) / (area(a) + area(b) - shared(a, b))


def centred(x, y, width, height):
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def centre_form(box):
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2, box[2] - box[0], box[3] - box[1]


def encoded(truth, reference, centre=0.1, size=0.2):
    (gx, gy, gw, gh), (dx, dy, dw, dh) = centre_form(truth), centre_form(reference)
    shift = [(gx - dx) / dw / centre, (gy - dy) / dh / centre]
    return [*shift, math.log(gw / dw) / size, math.log(gh / dh) / size]


def smooth_l1(given, wanted, beta):
    errors = [abs(a - b) for a, b in zip(given, wanted, strict=True)]
    return sum(0.5 * x**2 / beta if x < beta else x - beta / 2 for x in errors)


def cross_entropy(logits, label):
    return math.log(sum(map(math.exp, logits))) - logits[label]


def random_boxes(count, extent=100, least=10, most=50):
    sides = least + (most - least) * torch.rand(count, 2)
    corners = (extent - sides) * torch.rand(count, 2)
    return torch.cat([corners, corners + sides], dim=1)


def targets_of(*images):
    """Each image is a list of (label, box)."""
    most = max(map(len, images))
    boxes, labels = torch.zeros(len(images), most, 4), torch.full((len(images), most), PADDING)
    for image, objects in enumerate(images):
        for row, (label, box) in enumerate(objects):
            labels[image, row], boxes[image, row] = label, torch.as_tensor(box)
    return Targets(boxes, labels)


def noise(count, height, width):
    return torch.randint(256, (count, height, width, 3), dtype=torch.uint8)


def numbers(losses):
    return {name: part.item() for name, part in losses.items()}


def parameter_count(module):
    return sum(weights.numel() for weights in module.parameters())
