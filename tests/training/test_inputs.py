from dataclasses import replace

import pytest

from partsight.data.writing import write_dataset
from partsight.errors import DatasetError
from partsight.evaluation.provenance import Provenance, digest
from partsight.training.inputs import gather
from partsight.training.options import Options
from tests.training.shapes import draw_shapes, write_shapes


def names(dataset):
    return {sample.path.name for sample in dataset.samples}


@pytest.fixture
def in_splits(tmp_path):
    drawn = draw_shapes(tmp_path / "drawn", 30)
    splits = ["train"] * 12 + ["val"] * 12 + ["test"] * 6
    samples = [replace(sample, split=split) for sample, split in zip(drawn.samples, splits, strict=True)]
    write_dataset(drawn.with_samples(samples), tmp_path / "voc", "voc")
    return tmp_path / "voc", {split: {s.name for s in samples if s.split == split} for split in splits}


def test_the_sets_own_splits_are_kept_and_test_is_never_used(in_splits):
    folder, splits = in_splits
    split = gather(Options(out="m", data=(folder,)))
    assert (names(split.train), names(split.val)) == (splits["train"], splits["val"])
    with pytest.raises(DatasetError, match="test split"):
        gather(Options(out="m", data=(folder,), split="test"))


def test_a_split_asked_for_by_name_is_trained_on_but_for_a_few_images(in_splits):
    folder, splits = in_splits
    split = gather(Options(out="m", data=(folder,), split="trainval"))
    assert names(split.train) | names(split.val) == splits["train"] | splits["val"]
    assert len(split.train) == 18


def test_several_sets_are_joined_by_class_name(tmp_path):
    first = write_shapes(tmp_path / "a", classes=("ring", "block"))
    second = write_shapes(tmp_path / "b", classes=("cross", "ring"), seed=1)
    split = gather(Options(out="m", data=(first, second)))
    assert split.train.classes == ("ring", "block", "cross")
    assert len(split.train) + len(split.val) == 32


def test_a_class_with_nothing_to_learn_from_is_not_in_the_model(tmp_path):
    drawn = draw_shapes(tmp_path / "drawn")
    shifted = [replace(sample, labels=sample.labels + 1) for sample in drawn.samples]
    write_dataset(
        replace(drawn, classes=("crack", *drawn.classes), samples=shifted), tmp_path / "set", "yolo"
    )
    split = gather(Options(out="m", data=(tmp_path / "set",)))
    assert split.train.classes == ("ring", "block")
    assert (split.train.class_counts() + split.val.class_counts()[1:] == drawn.class_counts()).all()
    assert any("Left out of the model" in line and "crack" in line for line in split.account)


def test_a_set_without_objects_is_refused(tmp_path):
    with pytest.raises(DatasetError, match="no labelled objects"):
        gather(Options(out="m", data=(write_shapes(tmp_path / "set", objects=0),)))


@pytest.mark.parametrize("val_given", [False, True])
def test_good_parts_reach_a_stated_validation_set_that_has_none(in_splits, tmp_path, val_given):
    good = names(draw_shapes(tmp_path / "good", 8, seed=4, objects=0))
    val = write_shapes(tmp_path / "other", seed=9) if val_given else None
    split = gather(Options(out="m", data=(in_splits[0],), good=tmp_path / "good", val=val))
    assert (len(good & names(split.train)), len(good & names(split.val))) == (6, 2)


def test_a_stated_validation_set_loses_what_the_earlier_model_was_trained_on(in_splits):
    options = Options(out="m", data=(in_splits[0],))
    learnt = [digest(sample) for sample in gather(options).val.samples]
    partly, wholly = (gather(options, Provenance(trained_on=learnt[:count])) for count in (5, 12))
    assert (len(partly.val), partly.independent, wholly.independent) == (7, True, False)


def test_pascal_voc_07_and_12_train_together_without_their_test_images(tmp_path):
    years, wanted = [], set()
    for seed, year in enumerate(("VOC2007", "VOC2012")):
        drawn = draw_shapes(tmp_path / "drawn", 12, seed=seed)
        splits = ["train", "val", "test"] * 4
        samples = [replace(sample, split=split) for sample, split in zip(drawn.samples, splits, strict=True)]
        years.append(tmp_path / "VOCdevkit" / year)
        write_dataset(drawn.with_samples(samples), years[-1], "voc")
        wanted |= {sample.name for sample in samples if sample.split != "test"}
    split = gather(Options(out="m", data=tuple(years), split="trainval"))
    assert names(split.train) | names(split.val) == wanted
