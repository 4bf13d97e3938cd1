import numpy as np
import pytest
from PIL import Image

from partsight.errors import ImageError
from partsight.geometry import references
from partsight.geometry.references import open_references
from partsight.images import save_image
from tests.geometry.pieces import board


@pytest.fixture
def folder(tmp_path):
    save_image(tmp_path / "a.png", board(0))
    save_image(tmp_path / "line 2/a.png", board(1))
    return tmp_path


def test_references_are_named_by_their_path_in_the_folder(folder):
    opened = open_references(folder)
    assert [(each.name, each.size) for each in opened] == [
        ("a.png", (360, 280)),
        ("line 2/a.png", (360, 280)),
    ]
    np.testing.assert_array_equal(opened[1].rgb, board(1))


def test_the_digest_follows_the_pictures_and_not_their_names(folder):
    before = open_references(folder).digest
    (folder / "a.png").rename(folder / "z.png")
    assert open_references(folder).digest == before
    save_image(folder / "z.png", board(2))
    assert open_references(folder).digest != before


def test_a_reference_is_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(board(0))).save(tmp_path / "a.jpg", exif=exif)
    (reference,) = open_references(tmp_path / "a.jpg")
    assert reference.size == (360, 280)
    assert abs(reference.rgb.astype(int) - board(0)).mean() < 8


def test_a_file_that_changes_later_is_never_used_under_the_old_digest(folder, monkeypatch):
    monkeypatch.setattr(references, "KEPT_BYTES", (folder / "a.png").stat().st_size)
    kept, on_disk = open_references(folder)
    for name in "a.png", "line 2/a.png":
        save_image(folder / name, board(9))
    np.testing.assert_array_equal(kept.rgb, board(0))
    with pytest.raises(ImageError, match="has changed"):
        on_disk.halved(0)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "No reference"),
        (["empty"], "no images"),
        (["gone.png"], "cannot be opened"),
        (["cut.png"], "cut.png"),
        (["tiny.png"], "too few"),
        (["a.png", "line 2/a.png"], "same name"),
    ],
)
def test_unusable_references_are_refused(folder, names, message):
    (folder / "empty").mkdir()
    (folder / "cut.png").write_bytes((folder / "a.png").read_bytes()[:900])
    save_image(folder / "tiny.png", board(0)[:8])
    with pytest.raises(ImageError, match=message):
        open_references([folder / name for name in names])
