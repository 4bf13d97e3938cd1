"""Pictures for the fake model and its rules."""

import json
from pathlib import Path

import partsight
from tests.runtime.fake_model import picture

RULES = """
[[rule]]
name = "two nuts on the flange"
label = "nut"
count = 2
region = [0, 0, 80, 96]

[[rule]]
label = ["bolt"]
max = 0
"""

NUTS = {(1, 1): (255, 0), (3, 4): (255, 0)}
GOOD = picture(NUTS | {(8, 1): (255, 0)})  # the third nut is outside the region
NUT_MISSING = picture({(1, 1): (255, 0), (8, 1): (255, 0)})
STRAY_BOLT = picture(NUTS | {(8, 1): (0, 255)})
BLACK = picture({})


def stained(rgb, *boxes, blue=200):
    rgb = rgb.copy()
    for left, top, right, bottom in boxes:
        rgb[top:bottom, left:right, 2] = blue
    return rgb


def inspector_for(rules, model="m", **options):
    """With these rules as text, in the working folder."""
    Path("own.toml").write_text(rules, "utf-8")
    return partsight.load_inspector(model, "own.toml", **options)


def edit_card(model="m", **changes):
    card = Path(model, "model.json")
    card.write_text(json.dumps(json.loads(card.read_bytes()) | changes))
