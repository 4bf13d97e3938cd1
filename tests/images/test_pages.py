import pytest
from PIL import Image

from partsight.errors import ImageError
from partsight.images import probe, read_reduced, read_rgb
from tests.data.label_sets import encoded
from tests.data.photographs import scene


def saved(path, *sides):
    first, *others = (Image.new("RGB", (side, side)) for side in sides)
    first.save(path, save_all=True, append_images=others)
    return path


@pytest.mark.parametrize("sides", [(64, 16, 64), (64, 16, 8, 48), (16, 64), (64, 60), (64, *[4] * 40)])
def test_no_page_of_a_tiff_goes_unseen(tmp_path, sides):
    with pytest.raises(ImageError, match="several pages"):
        read_rgb(saved(tmp_path / "a.tif", *sides))


def test_a_pyramid_of_previews_is_one_picture(tmp_path):
    assert read_rgb(saved(tmp_path / "a.tif", 65, 33, 17)).shape == (65, 65, 3)


def test_a_stereo_pair_is_refused_but_a_jpeg_with_a_depth_map_is_read(tmp_path):
    path = saved(tmp_path / "a.mpo", 64, 64)
    with pytest.raises(ImageError, match="several pages"):
        read_rgb(path)
    assert read_rgb(path.rename(tmp_path / "a.jpg")).shape == (64, 64, 3)


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_reduced_picture_is_the_upright_one_made_smaller(tmp_path, format, orientation):
    (path := tmp_path / "a").write_bytes(encoded(Image.fromarray(scene(0, 258, 194)), format, orientation))
    whole, small, facts = read_rgb(path), read_reduced(path, 48), probe(path)
    assert (facts.height, facts.width, facts.orientation) == (*whole.shape[:2], orientation)
    expected = Image.fromarray(whole).resize(small.shape[1::-1], Image.Resampling.BOX)
    assert min(small.shape[:2]) == 49
    assert abs(small.astype(int) - expected).mean() < 3
