import shutil
from dataclasses import replace

from partsight.data.reading import read_dataset, read_good_parts, repair, subsample
from partsight.data.writing import write_dataset
from tests.training.shapes import draw_shapes


def test_a_time_limit_opens_only_some_images_but_every_class_and_the_whole_test_split(tmp_path, monkeypatch):
    common, rare = draw_shapes(tmp_path / "a", 30, ("ring",)), draw_shapes(tmp_path / "b", 1, seed=1)
    samples = [
        replace(sample, split="test" if row < 5 else "train")
        for row, sample in enumerate(common.samples + rare.samples)
    ]
    write_dataset(rare.with_samples(samples), tmp_path / "set", "yolo")
    opened, probe = [], repair.probe
    monkeypatch.setattr(repair, "probe", lambda path: (opened.append(path), probe(path))[1])
    monkeypatch.setattr(subsample, "LEAST_IMAGES", 3)

    some = read_dataset(tmp_path / "set", seconds=1e-6)
    assert len(opened) == len(some) == 5 + 3
    assert some.class_counts().all()
    assert "more --minutes reads more): 23" in some.in_words()[-1]
    moved = read_dataset(shutil.move(tmp_path / "set", tmp_path / "moved"), seconds=1e-6)
    assert [sample.name for sample in moved.samples] == [sample.name for sample in some.samples]
    assert (
        8
        < len(read_dataset(tmp_path / "moved", seconds=0.02))
        < len(read_dataset(tmp_path / "moved", seconds=9))
        == 31
    )
    assert len(read_good_parts(tmp_path / "a", (), seconds=1e-6)) == 3
