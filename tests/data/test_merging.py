from dataclasses import replace

import pytest

from partsight.data.merging import merge, with_classes
from partsight.errors import DatasetError
from tests.data.label_sets import BOLT, NUT, PHOTO, objects, read, voc


@pytest.fixture
def nuts(tmp_path):
    return read(tmp_path / "mon", {"a.jpg": PHOTO, "a.xml": voc(NUT)})


def test_labels_are_renumbered_by_name(nuts):
    renumbered = with_classes(nuts, ("bolt", "nut"))
    assert (renumbered.samples[0].labels.tolist(), objects(renumbered)) == ([1], objects(nuts))
    with pytest.raises(DatasetError, match="nut"):
        with_classes(nuts, ("bolt",))


def test_merging_joins_classes_and_tells_namesakes_apart(tmp_path, nuts):
    others = read(tmp_path / "tue", {"a.jpg": PHOTO, "a.xml": voc(BOLT, NUT)})
    merged = merge([nuts, replace(others, bit_depth=12)])
    assert objects(merged) == {"mon/a.jpg": [NUT], "tue/a.jpg": [BOLT, NUT]}
    assert (merged.classes, merged.bit_depth) == (("nut", "bolt"), 12)


def test_a_full_range_set_does_not_darken_another(tmp_path, nuts):
    others = read(tmp_path / "tue", {"a.jpg": PHOTO, "a.xml": voc(BOLT)})
    with pytest.raises(DatasetError, match="16 bits and the others 12"):
        merge([replace(nuts, bit_depth=12), replace(others, bit_depth=16)])


def test_an_image_given_twice_counts_once_unless_its_labels_differ(tmp_path, nuts):
    held_out = nuts.with_samples([replace(nuts.samples[0], split="test")])
    assert [sample.split for sample in merge([nuts, held_out]).samples] == ["test"]
    with pytest.raises(DatasetError, match="different labels"):
        merge([nuts, read(tmp_path / "mon", {"a.xml": voc(BOLT)})])
