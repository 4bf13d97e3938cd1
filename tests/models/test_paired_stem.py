import torch

from partsight.models.layers.backbone import Backbone
from partsight.models.layers.paired_stem import FALSE_COLOUR


def test_a_paired_backbone_sees_the_piece_plus_its_difference_in_false_colour(random_weights):
    plain, paired = (
        Backbone("test_resnet", (8,), pretrained=random_weights("test_resnet"), paired=both).eval()
        for both in (False, True)
    )
    piece, reference = torch.randint(256, (2, 1, 40, 48, 3), generator=torch.Generator().manual_seed(0))
    ours, theirs = plain.normalise(piece), plain.normalise(reference)
    tinted = ours + torch.einsum("cd,bdhw->bchw", FALSE_COLOUR, ours - theirs)
    assert torch.allclose(paired(torch.cat([piece, reference], 3))[0], plain.stages(tinted)[0], atol=1e-3)
    assert torch.allclose(paired(torch.cat([piece, piece], 3))[0], plain(piece)[0], atol=1e-3)
