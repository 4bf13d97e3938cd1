import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from partsight.errors import ModelError
from partsight.models.layers.neck import FusionNeck

INPUTS, OUTPUTS, SIDES = (3, 4, 5, 6, 7), (9, 8, 7, 6, 5), (38, 19, 10, 5, 3)


def neck_of(upsample):
    torch.manual_seed(1)
    return FusionNeck(INPUTS, 4, OUTPUTS, batch_norm=False, upsample=upsample)


@pytest.fixture
def sources():
    return [torch.randn(2, channels, side, side) for channels, side in zip(INPUTS, SIDES, strict=True)]


# The learned upsampler starts out as the paper's.
@pytest.mark.parametrize(
    ("upsample", "mode"), [("nearest", "nearest"), ("bilinear", "bilinear"), ("learned", "nearest")]
)
def test_each_level_fuses_its_lateral_with_the_sum_of_all_above(sources, upsample, mode):
    neck = neck_of(upsample)
    fused, above = neck(sources), None
    for level in (4, 3, 2, 1, 0):
        lateral = functional.conv2d(sources[level], *neck.laterals[level].parameters())
        summed = lateral if level == 4 else lateral + functional.interpolate(above, SIDES[level], mode=mode)
        wanted = functional.conv2d(
            torch.cat([summed, lateral], 1), *neck.fusions[level].parameters(), padding=1
        )
        assert fused[level].shape == (2, OUTPUTS[level], SIDES[level], SIDES[level])
        assert_close(fused[level], wanted.relu())
        above = summed


def test_each_learned_upsampler_learns(sources):
    neck = neck_of("learned")
    neck(sources)[0].sum().backward()
    assert [bool(weights.grad.any()) for weights in neck.upsamplers.parameters()] == [True] * 4


def test_an_unknown_upsampler_is_refused_with_the_choices():
    with pytest.raises(ModelError, match=r"'cubic'.*nearest, bilinear, learned"):
        neck_of("cubic")
