"""The two promises of the one path, over every mode and every way to spoil a frame.

1. A pass means that every tool ran and every needed region was seen.
2. A rule, a reference or worse light lets no faulty piece pass that was held without it.
"""

from functools import cache
from itertools import product

import cv2
import numpy as np
import pytest

import partsight
from partsight.images import save_image
from partsight.runtime.frame_check import measure
from partsight.runtime.tools import TOOLS
from partsight.runtime.tools.view import Findings
from partsight.training.anomaly.frame_limits import frame_limits
from tests.inspection.pieces import edit_card
from tests.runtime.fake_model import write_fake_model, write_version_2
from tests.training.shapes import sample

SIZE, PIECE = (320, 192), np.s_[16:176, 32:288]
NUT, BOLT, ANOMALY = (f'[[rule]]\nlabel = "{name}"\n' for name in ("nut", "bolt", "anomaly"))
# None of them allows a fault of FAULTS.
RULES = {
    "none": "limit = 1",
    "stricter": "limit = 0.8",
    "a region without anomalies": ANOMALY + "max = 0\nregion = [40, 100, 100, 150]",
    "small anomalies": ANOMALY + "max_size_px = 6",
    "an ignored corner": "[[ignore]]\nregion = [0, 0, 20, 20]",
    "count": NUT + "count = 2",
    "most": NUT + "max = 5",
    "size": NUT + "max_size_px = 30",
    "region": NUT + "min = 1\nregion = [20, 20, 110, 90]",
    "a region without bolts": BOLT + "max = 0\nregion = [40, 100, 100, 150]",
    "small bolts": BOLT + "max = 0\nover_px = 8",
}
MODES = [
    *product(["classes"], RULES, [None, "whole", "cropped"]),
    *product(["good pieces"], list(RULES)[:5], [None, "whole", "cropped"]),
    *product(["version 2"], ["small bolts"], [None, "whole", "cropped"]),
]


def painted(rgb, box, colour):
    rgb = rgb.copy()
    rgb[box[1] : box[3], box[0] : box[2]] = colour
    return rgb


@cache
def good(seed=0):
    """A patterned piece with two nuts on a dark table. The memory finds blue unlike it."""
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=SIZE[::-1]), (0, 0), 3)
    rgb = np.full((*SIZE[::-1], 3), 12.0)
    rgb[PIECE] = (cv2.GaussianBlur((noise > 0) * 1.0, (0, 0), 0.7)[..., None] * [40, 20, 30] + 25)[PIECE]
    rgb = (rgb + np.random.default_rng(seed).normal(0, 1, rgb.shape)).astype(np.uint8)
    return painted(painted(rgb, (64, 48, 80, 64), (240, 0, 20)), (240, 128, 256, 144), (240, 0, 20))


def shifted(rgb, x, y):
    return cv2.warpAffine(rgb, np.float32([[1, 0, x], [0, 1, y]]), SIZE, borderValue=(12, 12, 12))


FAULTS = {
    "stain": lambda rgb: painted(rgb, (160, 80, 176, 96), (70, 70, 240)),
    "stain at the edge": lambda rgb: painted(rgb, (272, 80, 288, 96), (70, 70, 240)),
    "stain on a part": lambda rgb: painted(rgb, (64, 48, 80, 64), (240, 0, 220)),
    "bolt": lambda rgb: painted(rgb, (160, 80, 176, 96), (0, 250, 20)),
}
LIGHTS = {
    "usual": lambda rgb: rgb,
    "dim": lambda rgb: cv2.convertScaleAbs(rgb, alpha=0.7),
    "dark": lambda rgb: cv2.convertScaleAbs(rgb, alpha=0.35),
    "bright": lambda rgb: cv2.convertScaleAbs(rgb, alpha=1.2),
}
SPOILT = {
    "black": lambda rgb: rgb * 0,
    "blinded": lambda rgb: cv2.add(rgb, (235,) * 3),
    "noise": lambda rgb: np.random.default_rng(0).integers(0, 90, rgb.shape, np.uint8),
    "defocused": lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 3),
    "moving": lambda rgb: cv2.blur(rgb, (13, 1)),
    "grey": lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY),
    "half of a frame": lambda rgb: rgb[:, :160],
    "empty table": lambda rgb: painted(rgb, (0, 0, *SIZE), 12),
}
# Only a reference knows where the piece ends.
OUT_OF_VIEW = {"right": (56, 0), "left": (-56, 0), "up": (0, -32), "down": (0, 32)}


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modes")
    familiar = frame_limits([sample([], size=SIZE)], [measure(good())])
    write_fake_model(folder / "classes", hot="blue", card={"familiar": familiar})
    write_fake_model(
        folder / "good pieces",
        ("anomaly",),
        (0.5,),
        hot="blue",
        card={"familiar": familiar, "model": "anomaly"},
    )
    card = partsight.load(write_version_2(folder / "version 2")).card
    edit_card(
        folder / "version 2",
        familiar=familiar.model_dump() | {"limits": card.familiar.limits | familiar.limits},
    )
    save_image(folder / "whole.png", good(1))
    save_image(folder / "cropped.png", good(1)[PIECE])

    def open_mode(model, rules, reference):
        (folder / "rules.toml").write_text(RULES[rules])
        return partsight.load_inspector(
            folder / model, folder / "rules.toml", reference=reference and folder / f"{reference}.png"
        )

    return open_mode


each_mode = pytest.mark.parametrize("mode", MODES, ids=lambda mode: "-".join(map(str, mode)))


@each_mode
def test_a_pass_means_that_every_tool_ran_and_the_piece_was_seen(opened, mode):
    inspector = opened(*mode)
    result = inspector.inspect(good())
    wanted = {
        "detector": mode[0] != "good pieces",
        "anomaly memory": mode[0] != "version 2",
        "reference difference": bool(mode[2]),
    }
    assert (result.verdict, {name: name in result.tools for name in TOOLS}) == ("pass", wanted)
    assert [kind for kind, spoil in SPOILT.items() if inspector.inspect(spoil(good()))] == []
    if mode[2]:
        assert inspector.inspect(shifted(good(), 16, 0)).passed
        assert [way for way, step in OUT_OF_VIEW.items() if inspector.inspect(shifted(good(), *step))] == []
    for name, tool in list(inspector.observer.tools.items()):
        inspector.observer.tools[name] = None
        assert inspector.inspect(good()).verdict == "uninspected"
        inspector.observer.tools[name] = tool


@each_mode
def test_nothing_that_is_added_lets_a_faulty_piece_pass(opened, mode):
    model = mode[0]
    plain, inspector = opened(model, "small bolts" if model == "version 2" else "none", None), opened(*mode)
    held = [fault for fault, spoil in FAULTS.items() if not plain.inspect(spoil(good()))]
    assert len(held) == {"classes": 4, "good pieces": 3, "version 2": 1}[model]
    for fault, light, turns in product(held, LIGHTS, [0, 1, 2] if mode[2] else [0]):
        rgb = np.rot90(LIGHTS[light](FAULTS[fault](good())), turns)
        assert not inspector.inspect(rgb), (fault, light, turns)


@pytest.mark.parametrize("name", TOOLS)
def test_every_tool_gives_findings_in_the_photograph_s_pixels_and_changes_nothing(opened, name):
    model = opened("classes", "none", "cropped").detector
    rgb = painted(good(), (160, 64, 208, 112), (0, 250, 250))
    before, tool = rgb.copy(), TOOLS[name](model)
    for photograph in rgb, np.pad(rgb, [(0, 32), (0, 64), (0, 0)], constant_values=12):
        findings = tool(model.toolbox.view(photograph, model.locate(photograph)))
        assert isinstance(findings, Findings)
        found = findings.objects["bolt"] if findings.objects else findings.anomalies.detections()
        assert (found.boxes.reshape(-1, 2).mean(axis=0)) == pytest.approx([184, 88], abs=8)
    assert np.array_equal(rgb, before)
