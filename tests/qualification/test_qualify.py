import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

import partsight
from partsight.data.dataset import Dataset
from partsight.data.reading import read_dataset
from partsight.data.writing import write_dataset
from partsight.errors import DatasetError
from partsight.images import read_rgb, save_image
from partsight.qualification.targets import threshold_for
from tests.runtime.fake_model import picture
from tests.training.shapes import sample

SURE, FAINT, UNSEEN = 255, 77, 0  # a bolt's green, against a threshold of 128


def piece(folder, name, seed, green=None, labelled=True):
    """Its blue, which the fake model ignores, tells it from other pieces."""
    rgb = picture({} if green is None else {(2, 2): (0, green)})
    rgb[..., 2] = cv2.resize(np.random.default_rng(seed).integers(0, 256, (3, 5), np.uint8), (160, 96))
    save_image(folder / name, rgb)
    boxes = [(32, 32, 48, 48)] if green is not None and labelled else []
    return sample(boxes, [1] * len(boxes), (160, 96), folder / name)


@pytest.fixture
def qualify(cli, workplace):
    """Ten faulty pieces, of which two escape; five good ones, one rejected and one too dark to inspect."""
    (workplace / "rules.toml").write_text('[[rule]]\nlabel = "bolt"\nmax = 0')
    drawn = workplace / "drawn"
    faulty = [
        piece(drawn, f"{seed}x.png", seed, green) for seed, green in enumerate([SURE] * 8 + [FAINT, UNSEEN])
    ]
    copies = [piece(drawn, f"copy{number}x.png", 9, UNSEEN) for number in range(3)]
    write_dataset(Dataset(("nut", "bolt"), (*faulty, *copies), "drawn"), workplace / "data", "coco")
    for seed, green in enumerate([None, None, None, SURE], start=20):
        piece(workplace / "test" / "good", f"{seed}y.png", seed, green, labelled=False)
    save_image(workplace / "test" / "good" / "dark.png", picture({}))
    return lambda *options: cli(
        "qualify", "m", "data", "--rules", "rules.toml", "--good", "test/good", *options
    )


def counts(figures, *names):
    return [(figures[name]["count"], figures[name]["of"]) for name in names]


def test_the_rates_count_copies_of_one_photograph_once(qualify):
    ran = qualify("--json", "-")
    result = json.loads(ran.out)
    assert (ran.status, result["images"], result["pieces"]) == (0, 18, 15)
    assert counts(result, "escapes", "false_rejects", "good_not_passed", "uninspected") == [
        (2, 10),
        (1, 5),
        (2, 5),
        (1, 15),
    ]
    assert (result["escapes"]["low"], result["escapes"]["high"]) == pytest.approx((2.521, 55.610), abs=1e-3)
    (bolt,) = result["classes"]
    assert counts(bolt, "missed") == [(2, 10)]
    assert result["more_needed"] == bolt["more_needed"] == 710
    assert "710 more faulty pieces" in ran.err
    assert "Rejected: '23y.png'" in ran.err


def test_proposed_thresholds_are_stored_only_when_asked_and_their_images_are_then_no_evidence(
    qualify, workplace
):
    (workplace / "m" / "notes.txt").write_text("kept")
    result = json.loads(qualify("--max-miss-rate", "20%", "--json", "-").out)
    assert counts(result, "escapes") + counts(result["proposed"], "escapes") == [(2, 10), (1, 10)]
    assert partsight.load("m").thresholds["bolt"] == 0.5
    assert "no evidence" in qualify("--max-miss-rate", "0.2", "--store").out
    assert partsight.load("m").thresholds == {"nut": 0.5, "bolt": pytest.approx(FAINT / 255, abs=1e-4)}
    assert (workplace / "m" / "notes.txt").exists()
    again = json.loads(qualify("--json", "-").out)
    assert (again["known_images"], again["escapes"]["of"], again["false_rejects"]["of"]) == (13, 0, 5)


def test_a_target_that_no_threshold_reaches_is_said_to_be_so(qualify):
    result = json.loads(qualify("--max-miss-rate", "1%", "--store", "--json", "-").out)
    assert "No threshold is shown to reach the target for 'bolt'" in " ".join(result["notes"])
    assert result["proposed"]["classes"][0]["threshold"] == 0.5
    assert not result["stored"]
    assert json.loads(qualify("--json", "-").out)["known_images"] == 0


def test_pieces_that_were_not_inspected_and_many_copies_of_one_prove_no_escape_rate(workplace):
    (workplace / "rules.toml").write_text('[[rule]]\nlabel = "bolt"\nmax = 0')
    first, copies = piece(workplace / "drawn", "a.png", 0, SURE), []
    for number in range(12):
        path = first.path.with_name(f"{number}x.jpg")
        cv2.imwrite(str(path), read_rgb(first.path)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 100 - number])
        copies.append(replace(first, path=path, name=path.name))
    small = piece(workplace / "drawn", "small.png", 1, UNSEEN)
    save_image(small.path, read_rgb(small.path)[:64])
    write_dataset(
        Dataset(("nut", "bolt"), (*copies, replace(small, height=64)), "drawn"), workplace / "data", "coco"
    )
    result = partsight.qualify("m", "data", "rules.toml")
    assert (result.pieces, result.escapes.of) == (2, 1)


@pytest.mark.parametrize(
    "options",
    [
        ("--store",),
        ("--max-miss-rate", "2"),
        ("--max-miss-rate", "nan"),
        ("--max-miss-rate", "few"),
        ("--json", "rules.toml"),
    ],
)
def test_bad_options_are_refused(qualify, options):
    assert qualify(*options).status == 2


def test_proposed_thresholds_keep_their_promise_on_new_objects():
    rng = np.random.default_rng(0)
    # Scores are uniform, so a threshold is also the share of new objects that it misses.
    missed = np.mean([threshold_for(rng.uniform(0.01, 1, 59), 0.05, 0.5) - 0.01 for _ in range(2000)])
    assert missed == pytest.approx(0.05, abs=0.003)
    assert threshold_for(np.full(3, 0.9), 0.05, 0.5) == 0.5


def test_training_images_are_known_again_when_renamed_saved_anew_mirrored_or_relabelled(
    learnt, unseen, tmp_path
):
    (tmp_path / "rules.toml").write_text('[[rule]]\nlabel = "ring"\nmax = 2')
    trained, new, disguised = read_dataset(learnt.parent / "data"), read_dataset(unseen), []
    for number, old in enumerate(trained.samples[:9]):
        path, boxes = tmp_path / "again" / f"{number}x{old.path.suffix if number < 3 else '.jpg'}", old.boxes
        save_image(path, read_rgb(old.path)[:, :: -1 if number >= 6 else 1])
        if number < 3:
            path, boxes = path.with_suffix(".bmp"), boxes + (-1, -1, 2, 2)  # noqa: RUF005
            save_image(path, read_rgb(old.path))
        if number >= 6:
            boxes = boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (224, 0, 224, 0)
        disguised.append(replace(old, path=path, name=path.name, boxes=boxes))
    write_dataset(new.with_samples([*new.samples, *disguised]), tmp_path / "mixed", "coco")
    result = partsight.qualify(learnt, tmp_path / "mixed", tmp_path / "rules.toml")
    assert (result.known_images, result.pieces) == (9, 10)
    with pytest.raises(DatasetError, match="trained or tuned"):
        partsight.qualify(learnt, learnt.parent / "data", tmp_path / "rules.toml")
