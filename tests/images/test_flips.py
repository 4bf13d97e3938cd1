import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from partsight.images.flips import ALL_FLIPS, exif_flip

PIXELS = np.arange(35, dtype=np.uint8).reshape(5, 7)


@pytest.mark.parametrize("flip", ALL_FLIPS)
def test_a_box_keeps_its_pixels(flip):
    ((left, top, right, bottom),) = flip.boxes(np.array([[1, 0, 4, 2]]), (7, 5))
    np.testing.assert_array_equal(flip.image(PIXELS)[top:bottom, left:right], flip.image(PIXELS[0:2, 1:4]))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientations_are_undone_as_pillow_undoes_them(orientation):
    image = Image.fromarray(PIXELS)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    np.testing.assert_array_equal(exif_flip(orientation).image(PIXELS), ImageOps.exif_transpose(image))
