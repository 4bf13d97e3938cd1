import pytest
import torch
from torch.testing import assert_close

from partsight.models.layers.box_coder import NO_VARIANCES, VARIANCES, decode, encode
from tests.models.by_hand import encoded, random_boxes


@pytest.mark.parametrize("count", [0, 1, 30])
@pytest.mark.parametrize(("variances", "stated"), [(VARIANCES, (0.1, 0.2)), (NO_VARIANCES, (1, 1))])
def test_encoding_follows_the_formula_and_decoding_undoes_it(count, variances, stated):
    boxes, references = random_boxes(count), random_boxes(count)
    wanted = [encoded(*pair, *stated) for pair in zip(boxes.tolist(), references.tolist(), strict=True)]
    offsets = encode(boxes, references, variances)
    assert_close(offsets, torch.tensor(wanted).reshape(-1, 4), atol=1e-4, rtol=0)
    assert_close(decode(offsets, references, variances), boxes, atol=1e-3, rtol=0)


def test_wild_offsets_decode_to_finite_boxes():
    assert decode(torch.full((1, 4), 1e6), random_boxes(1), NO_VARIANCES).isfinite().all()
