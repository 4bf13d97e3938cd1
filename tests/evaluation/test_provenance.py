import json

import cv2
import numpy as np
import pytest
from PIL import Image

from partsight.data.splitting.descriptors import describe
from partsight.data.splitting.fingerprints import FingerprintIndex, fingerprint
from partsight.data.splitting.groups import find_groups
from partsight.evaluation.provenance import Provenance, _upload
from partsight.images import read_rgb
from partsight.images.flips import ALL_FLIPS
from tests.data.photographs import PhotoSet, exposed, in_fixture, scene


def pieces(folder, count, seed, name="IMG_{:04d}.png"):
    photos, rng = PhotoSet(folder), np.random.default_rng(seed)
    for number in range(count):
        photos.add(name.format(number), *in_fixture(rng))
    return photos.dataset()


def scenes(folder, seeds, name="{}.png"):
    photos = PhotoSet(folder)
    for number, seed in enumerate(seeds):
        photos.add_photograph(name.format(number), seed, labels=[0] * (1 + seed % 7))
    return photos.dataset()


def provenance_of(dataset, validated=4):
    trained, held = dataset.samples[validated:], dataset.samples[:validated]
    made = Provenance().adding(trained, held, find_groups(dataset).signatures_by_path())
    return Provenance.model_validate_json(made.model_dump_json())


def saved_again(dataset, folder, change=np.copy):
    photos = PhotoSet(folder)
    for number, sample in enumerate(dataset.samples):
        photos.add(f"copy{number}.jpg", change(read_rgb(sample.path)))
    return photos.dataset()


def counts(provenance, dataset):
    return [len(part) for part in provenance.sort(dataset)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return pieces(tmp_path_factory.mktemp("trained"), 24, seed=0, name="IMG_{:04d}_png.rf.0a.png")


@pytest.mark.parametrize("change", [np.copy, np.fliplr, np.rot90])
def test_photographs_keep_their_roles_when_saved_again_without_labels(trained, tmp_path, change):
    assert counts(provenance_of(trained), saved_again(trained, tmp_path, change)) == [20, 4, 0]


def test_a_smaller_copy_is_known(tmp_path):
    dataset = scenes(tmp_path / "a", range(12))
    halved = saved_again(dataset, tmp_path / "b", lambda rgb: np.asarray(Image.fromarray(rgb).reduce(2)))
    assert counts(provenance_of(dataset), halved) == [8, 4, 0]


def test_new_pieces_in_the_same_fixture_and_under_the_same_names_are_new_and_separate(trained, tmp_path):
    new = pieces(tmp_path, 60, seed=1)
    assert counts(provenance_of(trained), new) == [0, 0, 60]
    assert len(set(find_groups(new).photograph)) == 60


def test_any_number_of_copies_of_a_labelled_photograph_are_one(tmp_path):
    photos, rng = PhotoSet(tmp_path), np.random.default_rng(0)
    picture = exposed(scene(0), rng)
    for number in range(60):
        photos.add(f"{number}.jpg", picture + number % 5, [10, 10, 40, 40], quality=88 + number // 5)
    assert len(set(find_groups(photos.dataset()).photograph)) == 1


def test_a_roboflow_name_counts_only_with_like_objects(tmp_path):
    dataset = scenes(tmp_path / "a", range(14), "IMG_{}_jpg.rf.0a.png")
    photos, first = PhotoSet(tmp_path / "b"), dataset.samples[6]
    cropped = cv2.resize(read_rgb(first.path)[12:, 16:], (first.width, first.height))
    photos.add("IMG_6_jpg.rf.1b.jpg", 255 - cropped, first.boxes)
    photos.add_photograph("IMG_5.jpg", seed=100)
    known, _, new = provenance_of(dataset).sort(photos.dataset())
    assert ([each.name for each in known], [each.name for each in new]) == (
        ["IMG_6_jpg.rf.1b.jpg"],
        ["IMG_5.jpg"],
    )


def test_a_file_from_before_textures_still_knows_its_copies(tmp_path):
    dataset = scenes(tmp_path / "a", range(12), "{}_jpg.rf.0a.png")
    stored = provenance_of(dataset).model_dump(include={"trained_on", "validated_on", "signatures"})
    old = Provenance.model_validate_json(
        json.dumps(stored | {"uploads": list(map(_upload, dataset.samples))})
    )
    assert counts(old, saved_again(dataset, tmp_path / "b")) == [8, 4, 0]
    assert counts(old, scenes(tmp_path / "c", range(20, 32), "{}.jpg")) == [0, 0, 12]


def test_packed_textures_differ_as_the_bits_do_under_the_best_flip(trained):
    descriptors = [describe(sample, 8) for sample in trained.samples[:6]]
    rows, _, _, apart = FingerprintIndex([fingerprint(each) for each in descriptors]).look_alikes(0)
    first = descriptors[0].texture
    slow = [min((flip.image(first) != descriptors[row].texture).mean() for flip in ALL_FLIPS) for row in rows]
    assert apart.tolist() == slow
