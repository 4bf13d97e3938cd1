import numpy as np
import pytest
import torch
from scipy.special import ndtri

from partsight.models.anomaly.network import nearest
from partsight.training.anomaly.bank import coreset, fit_memory
from partsight.training.anomaly.learning import learn
from partsight.training.anomaly.limits import upper_limit
from partsight.training.anomaly.pictures import Picture
from partsight.training.anomaly.repeats import find_repeats, reshot_sets
from partsight.training.anomaly.strays import find_strays
from partsight.training.appearance import is_assembly
from partsight.training.remembering import GOOD_PIECES
from tests.training.shapes import sample


def points(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("seed", range(3))
def test_the_nearest_patch_is_that_of_a_plain_loop(seed):
    patches, bank, barred = points(seed, 3, 4, 8), points(seed + 9, 50, 8), torch.arange(50) % 3 == 0
    wanted = [[min((own - each).norm() for each in bank[~barred]) for own in row] for row in patches]
    assert nearest(patches, bank, barred).numpy() == pytest.approx(np.array(wanted), abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_coreset_covers_nearly_as_well_as_one_that_is_chosen_a_patch_at_a_time(seed):
    patches, slow = points(seed, 3000, 6), [0]
    gaps = (patches - patches[0]).norm(dim=1)
    first = gaps
    while len(slow) < 200:
        slow.append(int(gaps.argmax()))
        gaps = torch.minimum(gaps, (patches - patches[slow[-1]]).norm(dim=1))
    quick = coreset(patches, 200, first)
    assert len(set(quick)) == 200
    assert nearest(patches, patches[quick]).max() <= 1.1 * gaps.max()


def test_a_coreset_of_equal_patches_still_ends():
    assert sorted(coreset(torch.ones(70, 4), 100, torch.zeros(70))) == list(range(70))


def test_one_of_few_pieces_is_as_far_from_the_others_as_a_new_one_once_the_whitening_leaves_it_out():
    # Each piece has marks of its own kind.
    features = points(0, 24, 6, 6, 48) + 2 * points(1, 24, 6, 6, 1) * points(2, 24, 1, 1, 48)
    known, bank = features[:12], fit_memory(features[:12], 24, 400)
    new = torch.stack([bank.memory.distances(bank.memory.whiten(each)) for each in features[12:]]).mean()
    barred = torch.eye(12, dtype=torch.bool)
    seen, unseen = bank.held_out(barred).mean(), bank.unseen(barred, known, torch.arange(12)).mean()
    assert seen < 0.8 * new
    assert float(unseen) == pytest.approx(float(new), rel=0.15)


def test_repeats_of_a_piece_are_left_out_together_but_a_variant_of_the_product_is_not():
    variants, pieces = points(0, 2, 8, 8, 4).repeat_interleave(30, 0), points(1, 20, 8, 8, 4)
    patches = 5 * variants + pieces.repeat_interleave(3, 0) + 0.1 * points(2, 60, 8, 8, 4)
    repeats = find_repeats(patches, torch.arange(60), 60)
    assert repeats.tolist() == (torch.arange(60)[:, None] // 3 == torch.arange(60) // 3).tolist()


def test_a_lot_is_left_out_together_however_its_pieces_look():
    repeats = find_repeats(points(0, 12, 8, 8, 16), torch.arange(12) // 4, 12)
    assert repeats.sum(dim=1).tolist() == [4] * 12


def test_the_limit_rejects_about_the_share_that_is_asked_and_odd_pieces_do_not_raise_it():
    rng, shares = np.random.default_rng(0), []
    for _ in range(50):
        scores = np.exp(rng.normal(0, 0.2, 100))
        shares.append(np.mean(np.exp(rng.normal(0, 0.2, 2000)) > upper_limit(scores, 100, 0.03)))
    assert np.mean(shares) == pytest.approx(0.03, abs=0.012)
    scores = np.exp(0.2 * ndtri(np.linspace(0.005, 0.995, 100)))
    assert upper_limit(np.r_[scores, 9, 9, 9], 103, 0.03) < 1.1 * upper_limit(scores, 100, 0.03)


def test_pieces_that_were_photographed_again_and_again_are_told_from_different_ones():
    sets = reshot_sets(points(0, 6, 8, 8, 8).repeat_interleave(5, 0) + 0.5 * points(1, 30, 8, 8, 8))
    assert sets.tolist() == [number // 5 for number in range(30)]
    assert reshot_sets(points(2, 30, 8, 8, 8)) is None


@pytest.mark.parametrize("seed", range(3))
def test_two_pieces_with_one_fault_do_not_vouch_for_each_other(seed):
    features = points(seed, 8, 8, 128) + 0.5 * points(seed + 5, 24, 8, 8, 128)
    assert not find_strays(features, torch.arange(24), 0.5).left_out.any()
    features[[3, 12], 2:4, 5:7] += 1.5 * points(seed + 9, 2, 2, 128)
    assert np.flatnonzero(find_strays(features, torch.arange(24), 0.5).left_out).tolist() == [3, 12]


def test_an_assembly_has_the_same_objects_in_nearly_every_image():
    def images(*counts):
        return [sample([[0, 0, 9, 9]] * count) for count in counts]

    assert is_assembly(images(4, 4, 4, 4, 3))
    assert not any(map(is_assembly, [images(4, 3, 5, 4), images(1, 1, 1), images(0, 0, 0)]))


@pytest.mark.parametrize(("level", "left_out"), [(0, True), (6, False)], ids=["empty", "variant"])
def test_frames_that_only_lack_the_piece_are_left_out_but_a_variant_of_it_is_not(level, left_out):
    features, piece = points(0, 32, 12, 12, 128), points(1, 128)
    features[:25, 3:9, 3:9] += 6 * piece
    features[25:, 3:9, 3:9] += level * points(2, 128)
    assert find_strays(features, torch.arange(32), 0.5).left_out.tolist() == [False] * 25 + [left_out] * 7


def test_a_piece_that_moves_is_no_stranger_where_there_was_only_belt():
    rng = np.random.default_rng(0)

    def frame(left, top):
        pixels = rng.normal(120, 1, (192, 320, 3))
        pixels[top : top + 64, left : left + 64] = rng.uniform(0, 255, (16, 16, 3)).repeat(4, 0).repeat(4, 1)
        return pixels.astype(np.uint8)

    def describe(pixels):
        return torch.from_numpy(pixels[::4, ::4] / 255).float().unfold(0, 4, 4).unfold(1, 4, 4).flatten(2)

    def heat_elsewhere(**view):
        network = learn(pictures, {"cnn": describe}, GOOD_PIECES, **view).network
        memory, scale = network.memories["cnn"], network.scales["cnn"]
        heats = [scale(memory.distances(memory.whiten(describe(each)))).max() for each in moved]
        return np.median(heats) / network.limits.local

    pictures = [Picture(frame(*16 * rng.integers(0, 8, 2)), group, False) for group in range(40)]
    moved = [frame(256, 64) for _ in range(5)]
    assert heat_elsewhere(moving=True) < 1 < heat_elsewhere()
