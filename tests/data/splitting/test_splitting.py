from dataclasses import replace

import pytest

from partsight.data.splitting import split_for_training
from partsight.errors import DatasetError
from tests.data.photographs import PhotoSet, names


@pytest.fixture
def photos(tmp_path):
    return PhotoSet(tmp_path)


def fill(photos, split, seeds, **options):
    for seed in seeds:
        photos.add_photograph(f"{split}/{split}-{seed}.jpg", seed, split=split, **options)
    return {f"{split}/{split}-{seed}.jpg" for seed in seeds}


def said(split):
    return " ".join(split.account)


def test_copies_stay_on_one_side_and_the_seed_decides_which(photos):
    for seed in range(20):
        photos.add_photograph(f"{seed}_jpg.rf.aa.jpg", seed, labels=[seed % 2])
        photos.add_photograph(f"{seed}_jpg.rf.bb.jpg", 100 + seed, labels=[seed % 2])
        photos.add_photograph(f"saved again/{seed}_.jpg", seed, labels=[seed % 2], quality=70)
    first, again, other = (split_for_training(photos.dataset(), seed=seed) for seed in (0, 0, 1))
    assert names(first.val) == names(again.val) != names(other.val)
    for split in (first, other):
        trained, held = (
            {it.path.name.split("_")[0] for it in side.samples} for side in (split.train, split.val)
        )
        assert trained.isdisjoint(held)
        assert len(split.train) + len(split.val) == 60
        assert split.val.class_counts()[:2].all()
        assert split.independent
    assert "The 60 images show 20 photographs" in said(first)


def test_lots_stay_whole(photos):
    for seed in range(30):
        photos.add_photograph(f"{seed}-lot{seed % 6}.jpg", seed)
    photos.add_photograph("spare.jpg", 30)
    split = split_for_training(photos.dataset(), group=r"lot(\d)")
    assert {name[-8:] for name in names(split.train)}.isdisjoint(name[-8:] for name in names(split.val))
    assert "6 lots, each kept whole. It finds none in 1 name." in said(split)


def test_one_long_video_is_cut_with_a_gap(photos):
    photos.add_video("", seed=0, frames=60)
    split = split_for_training(photos.dataset())
    trained, held = ([int(name[:-4]) for name in names(side)] for side in (split.train, split.val))
    assert min(abs(one - other) for one in trained for other in held) == 3
    assert len(trained) >= 36
    assert "1 video" in said(split)


def test_the_sets_own_splits_are_used_and_their_copies_left_out_of_training(photos):
    train = fill(photos, "train", range(8), quality=70)
    val = fill(photos, "val", [0, 20])
    fill(photos, "test", [1, 2, 21])
    split = split_for_training(photos.dataset())
    assert names(split.train) == train - {f"train/train-{seed}.jpg" for seed in (0, 1, 2)}
    assert names(split.val) == val
    assert "copies of validation photographs: 1 image." in said(split)
    assert "copies of test photographs: 2 images." in said(split)
    assert split.independent


def test_images_are_held_out_only_from_outside_the_test_split(photos):
    train = fill(photos, "train", range(8))
    fill(photos, "test", range(8, 30))
    split = split_for_training(photos.dataset())
    assert names(split.train) | names(split.val) == train


def test_lots_in_validation_are_left_out_of_training(photos):
    for seed, (name, split) in enumerate([("a1.jpg", "train"), ("b1.jpg", "train"), ("b2.jpg", "val")]):
        photos.add_photograph(name, seed, split=split)
    assert names(split_for_training(photos.dataset(), group="^.").train) == {"a1.jpg"}


def test_frames_beside_the_sets_own_validation_frames_are_left_out(photos):
    photos.add_video("", seed=0, frames=30, splits=["train"] * 20 + ["val"] * 10)
    assert names(split_for_training(photos.dataset()).train) == {f"{frame}.jpg" for frame in range(18)}


def test_frames_dealt_out_in_turn_are_joined_and_cut_into_runs(photos):
    photos.add_video("", seed=0, frames=60, splits=["train", "train", "val"])
    split = split_for_training(photos.dataset())
    trained, held = ([int(name[:-4]) for name in names(side)] for side in (split.train, split.val))
    assert min(abs(one - other) for one in trained for other in held) == 3
    assert split.independent
    assert "split afresh" in said(split)


def test_frames_given_for_validation_stay_and_are_called_dependent(photos):
    photos.add_video("", seed=0, frames=30, splits=["train", "train", "val"])
    whole = photos.dataset()
    train, val = (
        whole.with_samples(it for it in whole.samples if it.split == side) for side in ("train", "val")
    )
    split = split_for_training(train, val=val)
    assert (len(split.train), names(split.val), split.independent) == (20, names(val), False)
    assert "not independent" in said(split)


def test_lots_dealt_out_at_random_are_joined_and_kept_whole(photos):
    for seed in range(24):
        photos.add_photograph(f"{seed}-lot{seed % 8}.jpg", seed, split="val" if seed < 7 else "train")
    split = split_for_training(photos.dataset(), group=r"lot(\d)")
    assert {name[-8:] for name in names(split.train)}.isdisjoint(name[-8:] for name in names(split.val))
    assert (len(split.train), len(split.val)) == (18, 6)


def test_a_given_validation_set_comes_before_the_sets_own(photos, tmp_path):
    train = fill(photos, "train", range(4))
    fill(photos, "val", [10])
    given = PhotoSet(tmp_path / "given")
    given.add_photograph("copy.jpg", 0, quality=70)
    given.add_photograph("secret.jpg", 30, split="test")
    split = split_for_training(photos.dataset(), val=given.dataset())
    assert (names(split.train), names(split.val)) == (train - {"train/train-0.jpg"}, {"copy.jpg"})
    assert "own val split, 1 image, is not used" in said(split)


@pytest.mark.parametrize("good_parts", [0, 2])
def test_validating_on_the_training_images_works_and_is_called_dependent(photos, good_parts):
    fill(photos, None, range(4))
    val = photos.dataset()
    fill(photos, None, range(10, 10 + good_parts), labels=[])
    split = split_for_training(photos.dataset(), val=val)
    assert (len(split.train), len(split.val), split.independent) == (4 + good_parts, 4, False)
    assert "not independent" in said(split)


def test_two_images_give_one_to_each_side(photos):
    fill(photos, None, range(2))
    split = split_for_training(photos.dataset())
    assert (len(split.train), len(split.val), split.independent) == (1, 1, True)


@pytest.mark.parametrize(
    "photographs",
    [[(0, [0])], [(0, [0]), (0, [0])], [(0, [0]), (1, [1])], [(0, [0]), (1, []), (2, []), (3, [])]],
    ids=["one-image", "one-photograph", "one-of-each-class", "one-with-objects"],
)
def test_with_nothing_to_spare_validation_uses_training_images_and_says_so(photos, photographs):
    for number, (seed, labels) in enumerate(photographs):
        photos.add_photograph(f"{number}.jpg", seed, labels)
    split = split_for_training(photos.dataset())
    assert names(split.train) == names(split.val) == names(photos.dataset())
    assert not split.independent
    assert "not independent" in said(split)


def test_classes_on_one_side_only_are_named(photos):
    fill(photos, "train", [0], labels=[0, 1])
    fill(photos, "val", [1], labels=[0, 2])
    account = said(split_for_training(photos.dataset()))
    assert "Validation has no 'bolt'" in account
    assert "Training has no 'washer'" in account


def test_a_val_split_alone_is_split_again(photos):
    fill(photos, "val", range(8))
    split = split_for_training(photos.dataset())
    assert (len(split.train), len(split.val)) == (6, 2)


def test_a_test_split_alone_is_refused(photos):
    fill(photos, "test", range(2))
    test = photos.dataset()
    with pytest.raises(DatasetError, match="other images to train on"):
        split_for_training(test)
    with pytest.raises(DatasetError, match="other images to validate on"):
        split_for_training(test.with_samples(replace(it, split=None) for it in test.samples), val=test)
    with pytest.raises(DatasetError, match="no images"):
        split_for_training(test.with_samples([]))


def test_the_split_says_which_images_belong_together(tmp_path):
    photos = PhotoSet(tmp_path)
    for number, seed in enumerate([0, 0, 1, 2, 3]):
        photos.add_photograph(f"lot{min(number, 3)}_{number}.jpg", seed)
    numbers = split_for_training(photos.dataset(), group=r"lot\d").groups
    assert [numbers[sample.path] for sample in photos.samples] == [0, 0, 1, 2, 2]
