import numpy as np
from PIL import Image

from partsight.images import read_rgb, save_image
from partsight.images.ace import ace


def photograph(path, seed=0):
    rgb = np.random.default_rng(seed).integers(0, 120, (20, 30, 3), np.uint8)
    save_image(path, rgb)
    return rgb


def test_files_and_folders_are_enhanced_with_the_given_settings(cli, tmp_path):
    alone, inside = photograph(tmp_path / "螺母.png"), photograph(tmp_path / "in/lot/a.png", seed=1)
    out = tmp_path / "out"
    ran = cli(
        "enhance", tmp_path / "螺母.png", tmp_path / "in", "--out", out, "--slope", 9, "--scaling", "min-max"
    )
    assert ran.status == 0
    assert np.array_equal(read_rgb(out / "螺母.png"), ace(alone, 9, scaling="min-max"))
    assert np.array_equal(read_rgb(out / "lot/a.png"), ace(inside, 9, scaling="min-max"))


def test_images_of_one_name_stay_apart(cli, tmp_path):
    day, night = photograph(tmp_path / "day/a.png"), photograph(tmp_path / "night/a.png", seed=1)
    assert cli("enhance", tmp_path / "day", tmp_path / "night", "--out", tmp_path / "out").status == 0
    assert np.array_equal(read_rgb(tmp_path / "out/day/a.png"), ace(day))
    assert np.array_equal(read_rgb(tmp_path / "out/night/a.png"), ace(night))


def test_an_input_is_never_overwritten(cli, tmp_path):
    rgb = photograph(tmp_path / "a.png")
    ran = cli("enhance", tmp_path / "a.png", "--out", tmp_path)
    assert ran.status == 2
    assert "a.png" in ran.err
    assert np.array_equal(read_rgb(tmp_path / "a.png"), rgb)


def test_an_unreadable_image_is_reported_and_the_rest_go_on(cli, tmp_path):
    photograph(tmp_path / "in/b.png")
    (tmp_path / "in/a.png").write_bytes(b"not a picture")
    ran = cli("enhance", tmp_path / "missing.jpg", tmp_path / "in", "--out", tmp_path / "out")
    assert ran.status == 2
    assert "a.png" in ran.err
    assert "missing.jpg" in ran.err
    assert "1 of 3" in ran.out
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["b.png"]


def test_a_12_bit_camera_image_keeps_its_detail(cli, tmp_path):
    Image.fromarray(np.arange(4096, dtype=np.uint16).reshape(64, 64)).save(tmp_path / "a.png")
    assert cli("enhance", tmp_path / "a.png", "--out", tmp_path / "out").status == 0
    assert np.array_equal(read_rgb(tmp_path / "out/a.png"), ace(read_rgb(tmp_path / "a.png", 12)))


def test_a_bad_slope_is_refused_before_anything_is_written(cli, tmp_path):
    photograph(tmp_path / "a.png")
    ran = cli("enhance", tmp_path / "a.png", "--out", tmp_path / "out", "--slope", 0)
    assert ran.status == 2
    assert "slope" in ran.err
    assert not (tmp_path / "out").exists()
