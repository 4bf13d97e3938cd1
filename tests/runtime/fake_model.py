"""A real model folder whose graph is simple enough to predict by eye, made without torch.

Each 16x16 cell of the frame is one candidate box. Its score for the first class is the cell's mean red
over 255, and for the second its mean green. The first class is a part, and the second a defect. Its memory
finds white unlike the good pieces, or else the colour that a test asks for.
"""

import json

import numpy as np
import onnx.parser

from partsight.runtime import model_folder as files
from partsight.runtime.card import FrameLimits, MemorySettings, ModelCard, Suppression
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
HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
CELL_COLOURS = """
backbone (uint8[1, H, W, 3] image) => (float[1, R, C, 3] cells) {{
    pixels = Cast<to = 1>(image)
    planes = Transpose<perm = [0, 3, 1, 2]>(pixels)
    means = AveragePool<kernel_shape = [{cell}, {cell}], strides = [{cell}, {cell}]>(planes)
    cells = Transpose<perm = [0, 2, 3, 1]>(means)
}}
"""
# A frame is out of distribution if half of it is over the limit.
HEAT = """
memory (float[1, R, C, 3] cells) => (float[1, R, C] heat, float[1] strangeness)
<float limit = {{{limit}}}, float one = {{1}}, float half = {{0.5}},
 int64[{count}] channels = {{{channels}}}> {{
    chosen = Gather<axis = 3>(cells, channels)
    least = ReduceMin<axes = [3], keepdims = 0>(chosen)
    heat = Div(least, limit)
    over = GreaterOrEqual(heat, one)
    hot = Cast<to = 1>(over)
    share = ReduceMean<axes = [1, 2], keepdims = 0>(hot)
    strangeness = Div(share, half)
}}
"""
# The channels that must all be high, the level that is the limit, and the side of a cell.
HOT = {"white": ((0, 1, 2), 200, 16), "green": ((1,), 100, 16), "blue": ((2,), 100, 4)}
NO_SCENE_IS_FAR = """
scene (uint8[1, H, W, 3] image) => (float[1] distance) { distance = Constant<value = float[1] {0}>() }
"""
# Only the size of `picture`, and anything but a black frame.
LENIENT = dict.fromkeys(sorted(SCENE_LIMITS), (0, 999)) | {"brightness": (0.01, 255)}
FAMILIAR = FrameLimits(widths=(160, 160), heights=(96, 96), limits=LENIENT)


def fake_card(classes=("nut", "bolt"), thresholds=(0.5, 0.5), **preprocessing):
    return ModelCard(
        model="default",
        architecture={},
        classes=classes,
        roles=("part", "defect")[-len(classes) :],
        preprocessing=Preprocessing(**preprocessing),
        suppression=Suppression(iou=0.5, second_opinions=True),
        thresholds=dict(zip(classes, thresholds, strict=True)),
        longest_object=CELL,
        familiar=FAMILIAR,
        anomalies=MemorySettings(size=(160, 96), backbones=("cnn",), expected_rejects=3),
    )


def graph(text):
    return onnx.parser.parse_model(text if "ir_version" in text else HEADER + text).SerializeToString()


def fake_parts(hot="white"):
    channels, limit, cell = HOT[hot]
    heat = HEAT.format(limit=limit, count=len(channels), channels=", ".join(map(str, channels)))
    return {
        files.GRAPH: graph(SOURCE),
        files.BACKBONE_GRAPHS["cnn"]: graph(CELL_COLOURS.format(cell=cell)),
        files.ANOMALY_GRAPH: graph(heat),
        files.WEIGHTS: b"weights",
        files.HISTORY: b"[]",
        files.PHOTOGRAPHS: b"{}",
    }


def write_fake_model(folder, *arguments, hot="white", card=None, **options):
    """`card` has fields that take the place of the usual ones."""
    usual = fake_card(*arguments, **options)
    files.write_model(folder, usual.model_copy(update=card or {}), fake_parts(hot), overwrite=True)
    return folder


def write_version_2(folder):
    """As release 0.2.0 wrote it: with no roles, and a scene check in place of the memory."""
    parts = {name: content for name, content in fake_parts().items() if "anomaly" not in name}
    files.write_model(
        folder, fake_card(), parts | {files.SCENE_GRAPH: graph(NO_SCENE_IS_FAR)}, overwrite=True
    )
    card = json.loads((folder / files.CARD).read_bytes()) | {"format_version": 2}
    later = "roles", "forbids_defects", "anomalies", "references"
    (folder / files.CARD).write_text(json.dumps({key: card[key] for key in card if key not in later}))
    return folder


def picture(cells, width=160, height=96):
    """A black image with each (column, row) of `cells` filled with its (red, green)."""
    rgb = np.zeros((height, width, 3), np.uint8)
    for (column, row), colour in cells.items():
        rgb[row * CELL : (row + 1) * CELL, column * CELL : (column + 1) * CELL, :2] = colour
    return rgb
