import shutil
from dataclasses import replace

import pytest

from partsight.data.reading import read_dataset, read_pieces, subsample
from partsight.data.writing import write_dataset
from tests.training.shapes import draw_shapes


@pytest.fixture
def opened(monkeypatch):
    """The images decoded so far. On the clock, each takes one second."""
    paths, probe = [], subsample.probe
    monkeypatch.setattr(subsample, "probe", lambda path: (paths.append(path), probe(path))[1])
    monkeypatch.setattr(subsample, "perf_counter", lambda: len(paths))
    monkeypatch.setattr(subsample, "SHARE_OF_TIME", 1)
    return paths


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("many")
    common, rare = draw_shapes(root / "a", 60, ("ring",)), draw_shapes(root / "b", 1, seed=1)
    samples = [
        replace(sample, split="test" if row < 5 else "train")
        for row, sample in enumerate(common.samples + rare.samples)
    ]
    write_dataset(rare.with_samples(samples), root / "set", "yolo")
    return root


def test_the_least_that_is_read_has_every_class_and_the_whole_test_split(folder, opened):
    some = read_dataset(folder / "set", seconds=1)
    assert len(opened) == len(some) == 5 + subsample.LEAST_IMAGES
    assert some.class_counts().all()
    assert "more --minutes reads more): 46" in some.in_words()[-1]
    assert len(read_pieces(folder / "a", seconds=1)) == subsample.LEAST_IMAGES


@pytest.mark.parametrize("seconds", [35, 45, 100])
def test_images_are_read_until_the_clock_runs_out(folder, opened, seconds):
    assert min(seconds, 61) <= len(read_dataset(folder / "set", seconds=seconds)) <= seconds + subsample.BATCH


def test_the_limit_reads_the_same_images_again_wherever_the_set_lies(folder, opened, tmp_path):
    some = read_dataset(folder / "set", seconds=35)
    again = read_dataset(shutil.copytree(folder / "set", tmp_path / "copy"), seconds=1, limit=some.limit)
    assert [sample.name for sample in again.samples] == [sample.name for sample in some.samples]
    assert again.limit == some.limit < 56
    assert read_dataset(folder / "set", seconds=100).limit is None
