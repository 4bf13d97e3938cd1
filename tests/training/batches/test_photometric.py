import numpy as np

from partsight.training.batches.photometric import relight


def lit(colour, harsh_share):
    """A patch of this colour and the grey around it, under 300 lights."""
    rng, rgb = np.random.default_rng(0), np.full((32, 32, 3), 90, np.uint8)
    rgb[12:20, 12:20] = colour
    crops = np.array([relight(rgb, rng, harsh_share) for _ in range(300)], float)
    patch = crops[:, 12:20, 12:20].mean(axis=(1, 2))
    return patch, (4 * crops[:, 8:24, 8:24].mean(axis=(1, 2)) - patch) / 3


def test_harsh_light_reaches_from_dim_to_blinding_and_mild_light_does_not():
    harsh, mild = (lit(90, share)[0].mean(axis=1) / 90 for share in (1, 0))
    assert harsh.min() < 0.25 < 0.5 < mild.min()
    assert harsh.max() > 2 > 1.7 > mild.max()


def test_brass_stays_warmer_than_its_ground_and_a_dark_part_darker():
    brass, ground = lit((110, 95, 70), 1)
    assert (brass[:, 0] / brass[:, 2] > 1.15 * ground[:, 0] / ground[:, 2]).all()
    dark, ground = lit(60, 1)
    assert (dark.mean(axis=1) < 0.85 * ground.mean(axis=1)).all()
