import io
import os
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFile, ImageOps

from partsight.errors import ImageError
from partsight.images import (
    ImageFacts,
    decoding,
    find_images,
    probe,
    read_reduced,
    read_rgb,
    save_image,
    written_by_partsight,
)

pytestmark = pytest.mark.filterwarnings("error::PIL.Image.DecompressionBombWarning")

RGB = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)
GREY = RGB[..., 0].copy()
KINDS = {
    "baseline.jpg": {},
    "progressive.jpg": {"progressive": True},
    "a.png": {},
    "a.bmp": {},
    "raw.tif": {},
    "lzw.tif": {"compression": "tiff_lzw"},
    "a.webp": {"lossless": True},
}


def as_colour(pixels):
    return np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels


def deepened(pixels, depth):
    below = np.random.default_rng(1).integers(0, 2 ** (depth - 8), pixels.shape, np.uint16)
    return (pixels.astype(np.uint16) << (depth - 8)) | below


def save_deep(path, pixels):
    order = [2, 1, 0, 3][: pixels.shape[2]] if pixels.ndim == 3 else slice(None)
    path.write_bytes(cv2.imencode(path.suffix, np.ascontiguousarray(pixels[..., order]))[1].tobytes())
    return path


def exif_of(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, height, depth, colour_type, rows, extra=b""):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))
    data = png_chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + extra + data + png_chunk(b"IEND", b"")


def deep_tiff(pixels, changed):
    """An uncompressed 16-bit TIFF with any tags, which neither Pillow nor OpenCV will write."""
    data = pixels.astype("<u2").tobytes()
    height, width, channels = np.atleast_3d(pixels).shape
    tags = {256: width, 257: height, 258: 16, 259: 1, 262: 2 if channels > 1 else 1, 273: 8, 277: channels}
    tags |= {278: height, 279: len(data)} | changed
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in sorted(tags.items()))
    return (
        b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", len(tags)) + entries + bytes(4)
    )


@pytest.mark.parametrize("name", KINDS)
def test_a_path_a_pil_image_and_an_array_give_the_same_pixels(tmp_path, name):
    path = tmp_path / f"螺母 é {name}"
    Image.fromarray(RGB).save(path, **KINDS[name])
    with Image.open(path) as opened:
        unloaded = read_rgb(opened)
        expected = np.asarray(opened)
        for rgb in (read_rgb(path), read_rgb(str(path)), unloaded, read_rgb(opened), read_rgb(expected)):
            assert np.array_equal(rgb, expected)
            assert rgb.flags.c_contiguous
            assert rgb.flags.writeable
    assert probe(path) == ImageFacts(40, 24, 8)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("1", "png"), ("L", "jpg"), ("LA", "png"), ("P", "png"), ("P", "bmp"), ("RGBA", "png"), ("CMYK", "tif"),
     ("CMYK", "jpg"), ("RGBA", "webp")],
)  # fmt: skip
def test_every_colour_mode_keeps_its_colours(tmp_path, mode, suffix):
    colour = (255, 255, 255) if mode in ("1", "L", "LA") else (204, 51, 102)
    picture = np.zeros((32, 32, 3), np.uint8)
    picture[:, 16:] = colour
    options = {"transparency": bytes([128, 64])} if (mode, suffix) == ("P", "png") else {}
    Image.fromarray(picture).convert(mode).save(tmp_path / f"a.{suffix}", lossless=True, **options)
    assert np.abs(read_rgb(tmp_path / f"a.{suffix}").astype(int) - picture).max() <= 2


def test_arrays_may_be_grey_or_have_alpha_or_be_views():
    assert np.array_equal(read_rgb(GREY), as_colour(GREY))
    assert np.array_equal(read_rgb(GREY[..., None]), as_colour(GREY))
    assert np.array_equal(read_rgb(np.dstack([RGB, 0 * GREY])), RGB)
    assert np.array_equal(read_rgb(GREY.T[::-1]), as_colour(GREY.T[::-1]))
    assert np.array_equal(read_rgb(deepened(RGB, 12).astype(">u2"), 12), RGB)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (RGB / 255, "float64"),
        (RGB.astype(np.int32), "int32"),
        (GREY > 9, "bool"),
        (RGB.transpose(2, 0, 1), "channels last"),
        (RGB[None], "channels last"),
        (RGB[:0], "no pixels"),
        (Image.new("F", (4, 4)), "floating-point"),
        (Image.new("I", (4, 4), -1), "outside 0 to 65535"),
        (None, "NoneType"),
        ("nul\0.jpg", "cannot be opened"),
    ],
)
def test_an_ambiguous_source_is_refused_with_its_cause(source, cause):
    with pytest.raises(ImageError, match=cause):
        read_rgb(source)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["baseline.jpg", "a.png", "raw.tif", "lzw.tif", "a.webp"])
def test_exif_rotation_is_applied_once(tmp_path, name, orientation):
    path, plain = tmp_path / name, tmp_path / f"plain-{name}"
    Image.fromarray(RGB).save(path, exif=exif_of(orientation), **KINDS[name])
    Image.fromarray(RGB).save(plain, **KINDS[name])
    stored = Image.fromarray(read_rgb(plain))
    stored.info["exif"] = exif_of(orientation).tobytes()
    expected = np.asarray(ImageOps.exif_transpose(stored))

    assert np.array_equal(read_rgb(path), expected)
    assert probe(path) == ImageFacts(expected.shape[1], expected.shape[0], 8, orientation)
    with Image.open(path) as opened:
        assert np.array_equal(read_rgb(opened), expected)
        assert np.array_equal(read_rgb(opened.convert("RGB")), expected)
        assert np.array_equal(read_rgb(ImageOps.exif_transpose(opened)), expected)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_colour_is_turned_like_any_other(tmp_path, orientation):
    deep = deepened(RGB, 12)
    rows = [row.astype(">u2").tobytes() for row in deep]
    exif = png_chunk(b"eXIf", exif_of(orientation).tobytes()[6:])
    (tmp_path / "deep.png").write_bytes(png(40, 24, 16, 2, rows, exif))
    assert probe(tmp_path / "deep.png").orientation == orientation
    (tmp_path / "deep.tif").write_bytes(deep_tiff(deep, {274: orientation}))
    Image.fromarray(RGB).save(tmp_path / "plain.png", exif=exif_of(orientation))
    for name in ("deep.png", "deep.tif"):
        assert np.array_equal(read_rgb(tmp_path / name, 12), read_rgb(tmp_path / "plain.png"))


def test_broken_exif_leaves_the_picture_as_stored(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png", exif=b"Exif\0\0nonsense")
    assert np.array_equal(read_rgb(tmp_path / "a.png"), RGB)


@pytest.mark.parametrize("depth", [10, 12, 14, 16])
@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "colour"])
def test_camera_images_keep_their_top_eight_bits(tmp_path, pixels, suffix, depth):
    deep = deepened(pixels, depth)
    path = save_deep(tmp_path / f"相机.{suffix}", deep)
    assert probe(path) == ImageFacts(40, 24, depth)
    with Image.open(path) as unloaded, Image.open(path) as loaded:
        loaded.load()
        for source in (path, deep, unloaded, loaded):
            assert np.array_equal(read_rgb(source, depth), as_colour(pixels))


def test_alpha_does_not_count_towards_the_depth(tmp_path):
    opaque = np.full(GREY.shape, 65535, np.uint16)
    with_alpha = np.dstack([deepened(RGB, 12), opaque])
    assert np.array_equal(read_rgb(with_alpha, 12), RGB)
    assert np.array_equal(read_rgb(save_deep(tmp_path / "a.png", with_alpha), 12), RGB)
    assert np.array_equal(read_rgb(save_deep(tmp_path / "a.tif", with_alpha), 12), RGB)
    rows = [row.astype(">u2").tobytes() for row in np.dstack([deepened(GREY, 12), opaque])]
    (tmp_path / "grey.png").write_bytes(png(40, 24, 16, 4, rows))
    assert np.array_equal(read_rgb(tmp_path / "grey.png", 12), as_colour(GREY))


def test_a_pil_image_that_was_drawn_on_is_not_read_again(tmp_path):
    with Image.open(save_deep(tmp_path / "a.png", deepened(RGB, 16))) as image:
        image.putpixel((0, 0), (1, 2, 3))
        assert read_rgb(image, 16)[0, 0].tolist() == [1, 2, 3]


def test_a_dark_image_is_not_stretched():
    assert np.array_equal(read_rgb(deepened(RGB // 8, 12), 12), RGB // 8)


@pytest.mark.parametrize("pixels", [RGB, RGB // 32, 0 * RGB], ids=["bright", "dark", "black"])
def test_an_8_bit_picture_saved_at_full_range_suits_an_8_bit_model(tmp_path, pixels):
    assert np.array_equal(read_rgb(save_deep(tmp_path / "a.png", pixels.astype(np.uint16) * 257)), pixels)


def test_an_8_bit_image_suits_a_deep_model():
    assert np.array_equal(read_rgb(RGB, 12), RGB)


def test_values_that_do_not_fit_the_depth_are_refused():
    with pytest.raises(ImageError, match=r"10-bit .* 1023.* reaches 40\d\d"):
        read_rgb(deepened(RGB, 12), 10)
    with pytest.raises(ImageError, match="could be dark or could hold 10, 12 or 14 bits"):
        read_rgb(deepened(RGB, 12))


@pytest.mark.parametrize(
    ("pixels", "tags"), [(RGB, {284: 2}), (GREY, {262: 0})], ids=["planes", "white-is-zero"]
)
def test_deep_tiffs_that_would_be_misread_are_refused(tmp_path, pixels, tags):
    (tmp_path / "a.tif").write_bytes(deep_tiff(deepened(pixels, 16), tags))
    with pytest.raises(ImageError, match="unusual kind"):
        read_rgb(tmp_path / "a.tif", 16)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("lenient_host", [False, True])
@pytest.mark.parametrize("name", [*KINDS, "deep.png", "deep.tif"])
def test_a_file_cut_short_is_an_error(tmp_path, monkeypatch, name, lenient_host):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient_host)
    path = tmp_path / name
    if name in KINDS:
        Image.fromarray(RGB).save(path, **KINDS[name])
    else:
        save_deep(path, deepened(RGB, 16))
    whole = path.read_bytes()
    for share in (0, 0.01, 0.1, 0.5, 0.9):
        path.write_bytes(whole[: int(share * len(whole))])
        for read in (read_rgb, probe):
            with pytest.raises(ImageError, match=name):
                read(path)


@pytest.mark.parametrize("name", ["baseline.jpg", "a.png", "a.bmp"])
@pytest.mark.parametrize("lenient_host", [False, True])
def test_half_a_picture_is_an_error_by_any_route(tmp_path, monkeypatch, name, lenient_host):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient_host)
    Image.fromarray(RGB).save(tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    with pytest.raises(ImageError, match="cut short"):
        read_rgb(Image.open(io.BytesIO(whole[:-200])))


@pytest.mark.parametrize("lenient_host", [False, True])
@pytest.mark.parametrize("name", ["baseline.jpg", "progressive.jpg", "a.png"])
def test_a_download_that_stopped_and_left_zeros_is_an_error(tmp_path, monkeypatch, name, lenient_host):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient_host)
    path = tmp_path / name
    Image.fromarray(RGB).save(path, **KINDS[name])
    path.write_bytes(path.read_bytes()[:-300] + bytes(300))
    for read in (read_rgb, probe):
        with pytest.raises(ImageError, match="cut short"):
            read(path)


def test_a_jpeg_that_was_cut_and_then_closed_is_an_error(tmp_path):
    path = tmp_path / "a.jpg"
    Image.fromarray(np.tile(RGB, (8, 8, 1))).save(path)
    path.write_bytes(path.read_bytes()[:-5000] + b"\xff\xd9")
    for read in (read_rgb, probe):
        with pytest.raises(ImageError, match="cut short"):
            read(path)


@pytest.mark.parametrize("border", [128, (128, 128, 128)], ids=["grey", "colour"])
def test_a_jpeg_padded_with_mid_grey_is_whole(tmp_path, border):
    pixels = np.tile(GREY if border == 128 else RGB, (4, 4, 1)[: 2 if border == 128 else 3])
    ImageOps.expand(Image.fromarray(pixels), 64, border).save(tmp_path / "a.jpg")
    assert (read_rgb(tmp_path / "a.jpg")[-16:] == 128).all()
    assert probe(tmp_path / "a.jpg").height == 224


def test_bytes_after_a_jpeg_and_a_wrong_suffix_do_no_harm(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.jpg")
    (tmp_path / "b.png").write_bytes((tmp_path / "a.jpg").read_bytes() + b"camera trailer")
    assert np.array_equal(read_rgb(tmp_path / "b.png"), read_rgb(tmp_path / "a.jpg"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(
    st.sampled_from(["JPEG", "PNG", "BMP", "TIFF", "WEBP"]),
    st.dictionaries(st.integers(0, 199), st.integers(0, 255), max_size=3),
)
def test_damage_gives_a_picture_or_a_clean_refusal_and_probe_agrees(tmp_path_factory, format, changes):
    path = tmp_path_factory.getbasetemp() / "damaged"
    Image.fromarray(RGB).save(path, format)
    data = bytearray(path.read_bytes())
    for place, value in changes.items():
        data[place] = value
    path.write_bytes(data)
    try:
        rgb = read_rgb(path)
    except ImageError:
        with pytest.raises(ImageError):
            probe(path)
    else:
        assert probe(path) == ImageFacts(rgb.shape[1], rgb.shape[0], 8)


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    (tmp_path / "a.png").write_bytes(png(20_000, 20_000, 8, 0, []))
    with pytest.raises(ImageError, match="20000x20000 is over the limit of 250 megapixels"):
        probe(tmp_path / "a.png")


def test_too_large_a_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_FILE_BYTES", 100)
    save_image(tmp_path / "a.png", RGB)
    with pytest.raises(ImageError, match="bytes is over the limit"):
        read_rgb(tmp_path / "a.png")


@pytest.mark.parametrize("name", [name for name in KINDS if name != "a.webp"])
def test_pillows_own_limit_does_not_apply(tmp_path, monkeypatch, name):
    Image.fromarray(RGB).save(tmp_path / name, **KINDS[name])
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 2)
    assert read_rgb(tmp_path / name).shape == RGB.shape
    assert probe(tmp_path / name).width == 40


def test_importing_leaves_pillow_as_it_was():
    state = "(Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES)"
    code = f"from PIL import Image, ImageFile; was = {state}; import partsight.images; assert was == {state}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_what_is_not_an_image_is_named(tmp_path):
    (tmp_path / "page.jpg").write_text("<html>")
    for name, cause in [("page.jpg", "not a JPEG"), ("gone.jpg", "cannot be opened"), ("", "not a file")]:
        with pytest.raises(ImageError, match=cause):
            read_rgb(tmp_path / name)


def test_a_reduced_jpeg_covers_the_same_view(tmp_path):
    ramp = np.tile(np.linspace(0, 255, 129).astype(np.uint8), (129, 1))
    save_image(tmp_path / "a.jpg", as_colour(ramp))
    small = read_reduced(tmp_path / "a.jpg", 16)
    assert small.shape == (17, 17, 3)
    assert (
        np.abs(small[..., 0] - cv2.resize(ramp, (17, 17), interpolation=cv2.INTER_AREA).astype(int)).max() < 5
    )


def test_find_images_passes_over_hidden_and_system_files(tmp_path):
    wanted = ["a.JPG", "b/c.tiff", "d.jpg/e.png"]
    for name in [*wanted, "._a.JPG", ".cache/a.png", "__MACOSX/b/c.jpg", "a.txt"]:
        (tmp_path / ".root" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / ".root" / name).touch()
    assert find_images(tmp_path / ".root") == [tmp_path / ".root" / name for name in wanted]


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_find_images_follows_links_but_not_in_circles(tmp_path):
    save_image(tmp_path / "elsewhere/a.png", RGB)
    (tmp_path / "set").mkdir()
    (tmp_path / "set/images").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/again").symlink_to(tmp_path / "set")
    assert find_images(tmp_path / "set") == [tmp_path / "set/images/a.png"]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_our_own_pictures_are_told_from_photographs(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    assert not written_by_partsight(path)
    for software, ours in [(None, False), ("Camera 2", False), ("Partsight contact sheet", True)]:
        save_image(path, RGB, software=software)
        assert written_by_partsight(path) == ours
    path.write_bytes(path.read_bytes()[:9])
    assert not written_by_partsight(path)


def test_saving_is_whole_or_not_at_all(tmp_path):
    save_image(tmp_path / "새 폴더/a.PNG", RGB)
    assert np.array_equal(read_rgb(tmp_path / "새 폴더/a.PNG"), RGB)
    with pytest.raises(ImageError, match=r"as '\.gif'"):
        save_image(tmp_path / "a.gif", RGB)
    with pytest.raises(ImageError, match="cannot be saved as WEBP"):
        save_image(tmp_path / "wide.webp", np.zeros((1, 20_000, 3), np.uint8))
    assert [path.name for path in tmp_path.iterdir()] == ["새 폴더"]
