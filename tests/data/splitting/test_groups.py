from dataclasses import replace

import cv2
import numpy as np
import pytest

from partsight.data.splitting import split_for_training
from partsight.data.splitting.descriptors import describe
from partsight.data.splitting.groups import find_groups
from partsight.data.splitting.turned_copies import turned_copies
from partsight.errors import DatasetError
from tests.data.photographs import HEIGHT, WIDTH, PhotoSet, exposed, random_box, scene, with_spots


@pytest.fixture
def photos(tmp_path):
    return PhotoSet(tmp_path)


def copies_in(photos):
    return sorted(
        sorted(photos.samples[i].name for i in group) for group in find_groups(photos.dataset()).copies()
    )


BOX = np.array([40, 60, 64, 80])
ALTERATIONS = {
    "same": lambda rgb: (rgb, BOX),
    "halved": lambda rgb: (cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), BOX / 2),
    "stretched": lambda rgb: (cv2.resize(rgb, (333, 333)), BOX * 333 / np.tile([WIDTH, HEIGHT], 2)),
    "brighter": lambda rgb: ((rgb * 1.25 + 5).clip(0, 255).astype(np.uint8), BOX),
    "gamma": lambda rgb: ((255 * (rgb / 255) ** 0.8).astype(np.uint8), BOX),
    "grey": lambda rgb: (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), BOX),
    "mirrored": lambda rgb: (rgb[:, ::-1], [WIDTH - 64, 60, WIDTH - 40, 80]),
    "turned": lambda rgb: (np.rot90(rgb), [60, WIDTH - 64, 80, WIDTH - 40]),
    "labelled-otherwise": lambda rgb: (rgb, [BOX + 3, BOX + 100]),
    "not-labelled": lambda rgb: (rgb, []),
}


@pytest.mark.parametrize("alteration", ALTERATIONS)
def test_an_altered_copy_is_found_under_any_name(photos, alteration):
    for seed in range(12):
        photos.add_photograph(f"{seed}.jpg", seed)
    original = with_spots(scene(99), BOX)
    photos.add("original.png", original, BOX)
    photos.add("other/copy.jpg", *ALTERATIONS[alteration](original), quality=60)
    assert copies_in(photos) == [["original.png", "other/copy.jpg"]]


@pytest.mark.parametrize("plain", [False, True], ids=["patterned", "plain"])
@pytest.mark.parametrize("count", [4, 80])
def test_pieces_in_a_fixture_that_differ_by_a_speck_are_apart_but_a_copy_is_found(photos, count, plain):
    rng = np.random.default_rng(0)
    fixture = np.full((HEIGHT, WIDTH, 3), 120, np.uint8) if plain else scene(0)
    for piece, place in enumerate(rng.permutation(count)):
        left, top = 5 + 13 * (place % 19), 5 + 17 * (place // 19)
        box = [left, top, left + 3, top + 3]
        picture = exposed(with_spots(fixture, box, shade=60), rng)
        photos.add(f"{piece}.jpg", picture, box)
    photos.add("copy.jpg", picture, box, quality=70)
    assert copies_in(photos) == [[f"{count - 1}.jpg", "copy.jpg"]]
    assert find_groups(photos.dataset()).videos == []


@pytest.mark.parametrize("boxes", [[], [BOX, BOX + 90]], ids=["good", "same-labels"])
@pytest.mark.parametrize("count", [12, 70])
def test_pieces_that_nothing_tells_apart_do_not_collapse(photos, boxes, count):
    rng = np.random.default_rng(0)
    piece = with_spots(scene(0), boxes)
    for number in range(count):
        shift = np.array([[1, 0, rng.uniform(-1, 1)], [0, 1, 0]])
        placed = cv2.warpAffine(piece, shift, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
        photos.add(f"{number}.jpg", exposed(placed, rng), boxes)
    photographs = find_groups(photos.dataset()).photograph
    assert np.bincount(photographs).max() <= count // 2
    assert len(set(photographs)) >= count // 3


def test_many_copies_of_each_photograph_stay_together(photos):
    for seed in range(6):
        for quality in range(60, 96, 3):
            photos.add_photograph(f"{quality}-{seed}.jpg", seed, quality=quality)
    assert [{name[3:] for name in group} for group in copies_in(photos)] == [{f"{s}.jpg"} for s in range(6)]
    assert len(set(find_groups(photos.dataset()).photograph)) == 6


def test_deep_images_are_compared_at_their_depth(photos):
    for seed, name in [(0, "a.png"), (1, "b.png"), (0, "c.tif")]:
        photos.add(name, scene(seed)[..., 0].astype(np.uint16) * 16)
    assert find_groups(replace(photos.dataset(), bit_depth=12)).copies() == [[0, 2]]


def test_roboflow_variants_go_together_by_name(photos):
    variants = ["part 1.jpg", "part-1_jpg.rf.aa.jpg", "part-1_jpg.rf.bb.jpg", "valid/part-1_jpg.rf.cc.jpg"]
    for seed, name in enumerate([*variants, "part-10_jpg.rf.dd.jpg", "part-1_png.rf.ee.jpg"]):
        photos.add_photograph(name, seed)
    assert copies_in(photos) == [variants]


def test_namesakes_in_other_folders_are_apart_where_that_can_be_told(photos):
    photos.add_photograph("line1/a_jpg.rf.aa.jpg", 0, labels=[0])
    photos.add_photograph("line2/a_jpg.rf.bb.jpg", 1, labels=[0, 0])
    photos.add_photograph("train/b_jpg.rf.cc.jpg", 2, labels=[0])
    photos.add_photograph("valid/b_jpg.rf.dd.jpg", 3, labels=[1])
    photos.add_photograph("line1/c.jpg", 4)
    photos.add_photograph("line2/c.jpg", 5)
    photos.add_photograph("line1/d_jpg.rf.ee.jpg", 6)
    photos.add_photograph("line2/d_jpg.rf.ff.jpg", 7)
    assert copies_in(photos) == []


def test_one_upload_in_two_exports_is_one_photograph(photos):
    for name, angle in [("v1/a_jpg.rf.aa.jpg", 12), ("v2/a_jpg.rf.bb.jpg", -9)]:
        turn = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), angle, 1)
        photos.add(name, cv2.warpAffine(scene(0), turn, (WIDTH, HEIGHT)), BOX)
    assert len(copies_in(photos)) == 1


def test_a_name_that_every_upload_had_says_nothing(photos):
    for seed in range(60):
        photos.add_photograph(f"image_jpg.rf.{seed:x}.jpg", seed)
    assert copies_in(photos) == []


def test_videos_are_found_in_the_order_of_their_numbers(photos):
    photos.add_video("a", seed=0, frames=25)
    photos.add_video("b", seed=1, frames=25)
    for seed in range(10):
        photos.add_photograph(f"c{seed}.jpg", 10 + seed)
    assert find_groups(photos.dataset()).videos == [list(range(25)), list(range(25, 50))]


def test_a_part_that_moves_past_a_fixed_camera_is_a_video(photos):
    rng = np.random.default_rng(0)
    for frame in range(20):
        box = BOX + np.array([9, 0, 9, 0]) * frame
        photos.add(f"{frame}.jpg", exposed(with_spots(scene(0), box), rng), box)
    assert find_groups(photos.dataset()).videos == [list(range(20))]


def test_a_crowd_on_a_conveyor_is_a_video(photos):
    rng = np.random.default_rng(0)
    corners = rng.integers(0, (4 * WIDTH, HEIGHT - 8), (100, 2))
    for frame in range(25):
        boxes = np.hstack([corners, corners + 8]) - (20 * frame, 0, 20 * frame, 0)
        boxes = boxes[(boxes[:, 0] >= 0) & (boxes[:, 2] <= WIDTH)]
        photos.add(f"{frame}.jpg", with_spots(scene(0), boxes), boxes)
    assert sum(map(len, find_groups(photos.dataset()).videos)) == 25


def test_photographs_on_a_shared_backdrop_are_no_video(photos):
    rng = np.random.default_rng(0)
    for number in range(40):
        boxes = [random_box(rng, side=8) for _ in range(12)]
        photos.add(f"{number}.jpg", with_spots(scene(number // 8), boxes), boxes)
    groups = find_groups(photos.dataset())
    assert (groups.videos, groups.copies()) == ([], [])


def test_frames_that_roboflow_named_are_a_video_however_it_altered_them(photos):
    for seed, name in enumerate(["a_mp4-9", "a_mp4-10", "a_mp4-11", "b_mp4-0"]):
        photos.add_photograph(f"{name}_jpg.rf.aa.jpg", seed)
    assert find_groups(photos.dataset()).videos == [[0, 1, 2]]


def test_a_pattern_finds_lots_by_its_groups_or_its_whole_match(photos):
    for seed, name in enumerate(["lot1_a.jpg", "LOT1_b.jpg", "spare.jpg"]):
        photos.add_photograph(name, seed)
    assert find_groups(photos.dataset(), pattern=r"(?i)lot(\d)").lot == [("1",), ("1",), None]
    assert find_groups(photos.dataset(), pattern=r"(?i)lot\d").lot == ["lot1", "LOT1", None]


@pytest.mark.parametrize(
    ("pattern", "lots"),
    [(r"lot\d", ["lot1", "lot1", "lot2"]), ("^[^/]+", ["lot1", "lot1", "lot2"]), ("^.", list("aba"))],
)
def test_a_pattern_sees_the_folders_below_the_common_one(photos, pattern, lots):
    for seed, name in enumerate(["lot1/a1.jpg", "lot1/b2.jpg", "lot2/a3.jpg"]):
        photos.add_photograph(f"lot9/{name}", seed)
    dataset = photos.dataset().with_samples(replace(it, name=it.path.name) for it in photos.samples)
    assert find_groups(dataset, pattern=pattern).lot == lots


@pytest.mark.parametrize(
    ("pattern", "cause"), [("lot(", "not a regular expression"), (r"\d*", r"such as a\.jpg")]
)
def test_a_useless_pattern_is_refused(photos, pattern, cause):
    photos.add_photograph("a.jpg", 0)
    with pytest.raises(DatasetError, match=cause):
        find_groups(photos.dataset(), pattern=pattern)


def test_stills_of_a_surface_whose_brightness_drifts_are_no_video(photos):
    rng = np.random.default_rng(0)
    for number in range(40):
        grain = cv2.resize(rng.normal(0, 12, (HEIGHT // 3, WIDTH // 3)), (WIDTH, HEIGHT))
        picture = (50 + 40 * (number // 10) + grain).clip(0, 255).astype(np.uint8)
        photos.add(f"pitted_{number}.jpg", picture, [1, 1, WIDTH - 1, HEIGHT - 1])
    assert find_groups(photos.dataset()).videos == []


def test_stills_that_go_round_a_few_like_views_are_no_video(photos):
    rng = np.random.default_rng(0)
    for number in range(90):
        view = 0.9 * scene(0) + 0.1 * scene(1 + number % 5) + 25 * (number // 30) - 25
        photos.add(f"{number}.jpg", exposed(view + 0.1 * scene(100 + number), rng))
    assert find_groups(photos.dataset()).videos == []


def test_altered_copies_go_together_by_name(photos):
    altered = ["a - Copy (2).png", "a.png", "a_aug3.png", "a_rot90_flip.png"]
    for seed, name in enumerate([*altered, "a_rotor.png", "a_2.png", "b_aug3.png", "other/a_aug1.png"]):
        photos.add_photograph(name, seed)
    for seed in range(3):
        photos.add_photograph(f"numbered/image_aug{seed}.png", 20 + seed)
    assert copies_in(photos) == [altered]


def slightly_turned(picture, rng):
    turn = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), rng.uniform(-2, 2), 1)
    turn[:, 2] += rng.uniform(-2, 2, 2)
    return cv2.warpAffine(picture, turn, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)


def test_turned_copies_of_pieces_in_a_fixture_go_together_under_any_name(photos):
    rng = np.random.default_rng(0)
    originals = [exposed(0.5 * scene(0) + 60, rng) for _ in range(5)]
    for number in range(40):
        photos.add(f"{number:04d}.png", slightly_turned(originals[number % 5], rng))
    groups = list(split_for_training(photos.dataset()).groups.items())
    assert len({group for _, group in groups}) == 5
    assert len({(int(path.stem) % 5, group) for path, group in groups}) == 5


@pytest.mark.parametrize(("designs", "pattern"), [(5, 0), (1, 20)], ids=["designs", "finely patterned"])
def test_pieces_that_lie_slightly_turned_are_no_copies(photos, designs, pattern):
    rng = np.random.default_rng(0)
    weave = rng.uniform(-pattern, pattern, (HEIGHT, WIDTH, 1))
    for number in range(30):
        piece = slightly_turned(0.5 * scene(number % designs) + 60 + weave, rng)
        photos.add(f"{number}.png", exposed(piece, rng))
    assert find_groups(photos.dataset(), turned=True).copies() == find_groups(photos.dataset()).copies()


def test_two_turned_pieces_of_one_weave_are_no_copies(photos):
    rng = np.random.default_rng(0)
    weave = 20 * np.sin(1.2 * np.arange(WIDTH))[:, None] * np.sin(1.2 * np.arange(HEIGHT))[:, None, None]
    for number in range(8):
        piece = slightly_turned(0.5 * scene(number // 2) + 60 + weave, rng)
        photos.add(f"{number}.png", exposed(piece, rng))
    assert turned_copies([describe(sample, 8) for sample in photos.samples]) == []
