import cv2
import numpy as np
import pytest

from partsight.drawing.boxes import class_colour
from partsight.drawing.contact_sheet import contact_sheet, save_contact_sheet
from partsight.errors import PartsightError
from partsight.images import read_rgb, save_image
from tests.data.photographs import PhotoSet, scene, with_spots


def extent(mask):
    return np.array(cv2.boundingRect(mask.astype(np.uint8)))


@pytest.mark.parametrize("box", [[301, 207, 341, 231], [0, 0, 30, 30], [100, 100, 901, 603]])
def test_a_close_up_frames_its_object(tmp_path, box):
    photos = PhotoSet(tmp_path)
    photos.add("a.jpg", with_spots(np.full((803, 1201, 3), 90, np.uint8), box, (255, 0, 255)), box, [3])
    close_ups = contact_sheet(photos.dataset(("a", "b", "c", "d")))[-200:]
    close_ups = close_ups[extent((close_ups == 90).all(axis=2))[1] :].astype(int)
    outline = extent((close_ups == class_colour(3)).all(axis=2)[: extent((close_ups == 90).all(axis=2))[3]])
    part = extent(close_ups[..., 0] - close_ups[..., 1] > 128)
    assert part[2] > 60
    assert np.abs(outline - part).max() <= 5


def test_odd_shapes_and_good_parts_are_drawn(tmp_path):
    photos = PhotoSet(tmp_path)
    photos.add("strip.png", np.full((1, 3000, 3), 200, np.uint8), [5, 0, 5.2, 1])
    photos.add("dot.png", np.full((1, 1, 3), 201, np.uint8), [0, 0, 1, 1])
    photos.add("good.png", np.full((50, 20, 3), 202, np.uint8))
    assert {200, 201, 202} <= set(np.unique(contact_sheet(photos.dataset())))


@pytest.mark.parametrize("name", ["sheet.png", "sheet.JPG"])
def test_a_sheet_replaces_only_an_earlier_sheet(tmp_path, name):
    photos = PhotoSet(tmp_path / "set")
    photos.add_photograph("a.jpg", 0)
    save_contact_sheet(photos.dataset(), tmp_path / name)
    first = read_rgb(tmp_path / name)
    photos.add_photograph("b.jpg", 1, labels=[1])
    save_contact_sheet(photos.dataset(), tmp_path / name)
    assert len(read_rgb(tmp_path / name)) > len(first)

    save_image(tmp_path / name, scene(0))
    photograph = (tmp_path / name).read_bytes()
    with pytest.raises(PartsightError, match="not a contact sheet"):
        save_contact_sheet(photos.dataset(), tmp_path / name)
    assert (tmp_path / name).read_bytes() == photograph
