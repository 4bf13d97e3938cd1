import pytest

from partsight.data.merging import merge
from partsight.data.reading import read_pieces
from partsight.errors import DatasetError
from tests.data.label_sets import NUT, PHOTO, objects, read, voc, write


def truths(dataset):
    return {sample.name: sample.truth for sample in dataset.samples}


def test_each_folder_states_the_truth_of_its_pieces(tmp_path):
    write(tmp_path, dict.fromkeys(["day/a.jpg", "night/a.jpg", "scrap/b.jpg"], PHOTO))
    pieces = read_pieces([tmp_path / "day", str(tmp_path / "night"), tmp_path / "day"], tmp_path / "scrap")
    assert truths(pieces) == {"day/a.jpg": "good", "night/a.jpg": "good", "b.jpg": "faulty"}
    assert not any(sample.labelled for sample in pieces.samples)


def test_an_inner_folder_speaks_for_its_own_pieces(tmp_path):
    write(tmp_path, dict.fromkeys(["good/a.jpg", "scratch/b.jpg"], PHOTO))
    assert truths(read_pieces(tmp_path / "good", tmp_path)) == {"a.jpg": "good", "b.jpg": "faulty"}


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ([], ["lot"], "given as --bad, but holds a folder named 'OK'"),
        (["lot"], [], "given as --good, but holds a folder named 'NG'"),
        (["kinds"], [], "holds 'dent' beside a folder of good pieces"),
        (["lot/OK"], ["lot/NG/../OK"], "both --good and --bad"),
        ([], ["test/dent"], "in a test split"),
        ([], ["nowhere"], "not a folder with images"),
        ([], [], "no pieces"),
    ],
)
def test_a_doubtful_truth_is_refused(tmp_path, good, bad, message):
    write(tmp_path, dict.fromkeys(["lot/OK/a.jpg", "lot/NG/b.jpg", "test/dent/c.jpg"], PHOTO))
    write(tmp_path, dict.fromkeys(["kinds/good/a.jpg", "kinds/dent/b.jpg"], PHOTO))
    with pytest.raises(DatasetError, match=message):
        read_pieces([tmp_path / name for name in good], [tmp_path / name for name in bad])


@pytest.mark.parametrize("order", [1, -1])
def test_an_image_in_both_kinds_of_set_has_its_boxes_and_its_truth(tmp_path, order):
    labelled = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(NUT)})
    both = merge([labelled, read_pieces(bad=tmp_path)][::order])
    assert (objects(both), truths(both)) == ({"a.jpg": [NUT]}, {"a.jpg": "faulty"})
    assert both.samples[0].labelled


def test_only_a_statement_makes_a_piece_good(tmp_path):
    files = {"a.jpg": PHOTO, "a.xml": voc(NUT), "b.jpg": PHOTO, "b.xml": voc(), "c.jpg": PHOTO}
    dataset = read(tmp_path, files, unlabelled_good=True)
    assert truths(dataset) == {"a.jpg": None, "b.jpg": None, "c.jpg": "good"}
    with pytest.raises(DatasetError, match="both a good and a faulty piece"):
        merge([dataset, read_pieces(bad=tmp_path)])
