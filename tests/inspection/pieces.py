"""Pictures for the fake model and the rules in conftest.py."""

from tests.runtime.fake_model import picture

NUTS = {(1, 1): (255, 0), (3, 4): (255, 0)}
GOOD = picture(NUTS | {(8, 1): (255, 0)})  # the third nut is outside the region
NUT_MISSING = picture({(1, 1): (255, 0), (8, 1): (255, 0)})
STRAY_BOLT = picture(NUTS | {(8, 1): (0, 255)})
BLACK = picture({})
