"""Pictures for the fake model and its rules."""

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
