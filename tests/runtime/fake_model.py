"""A real model folder whose graph is simple enough to predict by eye, made without torch.

Each 16x16 cell of the frame is one candidate box. Its score for the first class is the cell's mean red
over 255, and for the second its mean green.
"""

import numpy as np
import onnx.parser

from partsight.runtime.card import Familiar, ModelCard, Suppression
from partsight.runtime.model_folder import GRAPH, HISTORY, PHOTOGRAPHS, SCENE_GRAPH, WEIGHTS, write_model
from partsight.runtime.preprocessing import Preprocessing
from partsight.runtime.scene_check import SCENE_LIMITS

CELL = 16
SOURCE = """
<ir_version: 8, opset_import: ["" : 17]>
cells (uint8[1, H, W, 3] image) => (float[1, N, 4] boxes, float[1, N, 2] scores)
<float white = {255}, float cell = {16}, int64[2] red_green = {0, 1}, int64[3] pairs = {1, -1, 2},
 int64[2] x_y = {3, 2}, int64[1] first = {0}>
{
    pixels = Cast<to = 1>(image)
    planes = Transpose<perm = [0, 3, 1, 2]>(pixels)
    means = AveragePool<kernel_shape = [16, 16], strides = [16, 16]>(planes)
    shares = Div(means, white)
    two = Gather<axis = 1>(shares, red_green)
    last = Transpose<perm = [0, 2, 3, 1]>(two)
    scores = Reshape(last, pairs)
    one = Gather<axis = 1>(shares, first)
    positive = Add(one, white)
    places = NonZero(positive)
    columns_rows = Gather<axis = 0>(places, x_y)
    cells = Transpose(columns_rows)
    real = Cast<to = 1>(cells)
    near = Mul(real, cell)
    far = Add(near, cell)
    corners = Concat<axis = 1>(near, far)
    boxes = Unsqueeze(corners, first)
}
"""
NO_SCENE_IS_FAR = """
<ir_version: 8, opset_import: ["" : 17]>
scene (uint8[1, H, W, 3] image) => (float[1] distance) { distance = Constant<value = float[1] {0}>() }
"""
# Only the size of `picture`, and anything but a black frame.
LENIENT = dict.fromkeys(sorted(SCENE_LIMITS), (0, 999)) | {"brightness": (0.01, 255)}
FAMILIAR = Familiar(widths=(160, 160), heights=(96, 96), limits=LENIENT)


def fake_card(classes=("nut", "bolt"), thresholds=(0.5, 0.5), **preprocessing):
    return ModelCard(
        model="default",
        architecture={},
        classes=classes,
        preprocessing=Preprocessing(**preprocessing),
        suppression=Suppression(iou=0.5, second_opinions=True),
        thresholds=dict(zip(classes, thresholds, strict=True)),
        longest_object=CELL,
        familiar=FAMILIAR,
    )


def fake_parts():
    return {
        GRAPH: onnx.parser.parse_model(SOURCE).SerializeToString(),
        SCENE_GRAPH: onnx.parser.parse_model(NO_SCENE_IS_FAR).SerializeToString(),
        WEIGHTS: b"weights",
        HISTORY: b"[]",
        PHOTOGRAPHS: b"{}",
    }


def write_fake_model(folder, *arguments, **options):
    write_model(folder, fake_card(*arguments, **options), fake_parts(), overwrite=False)
    return folder


def picture(cells, width=160, height=96):
    """A black image with each (column, row) of `cells` filled with its (red, green)."""
    rgb = np.zeros((height, width, 3), np.uint8)
    for (column, row), colour in cells.items():
        rgb[row * CELL : (row + 1) * CELL, column * CELL : (column + 1) * CELL, :2] = colour
    return rgb
