from pathlib import Path

import pytest

from partsight.errors import DatasetError
from partsight.evaluation.alignment import align
from partsight.evaluation.detections_file import Entry
from tests.evaluation.scenes import dataset, detections, row_of_boxes, sample


def aligned(entries, names):
    return align(entries, dataset(*(sample(name=name) for name in names)), Path("found.jsonl"))


def lines_given_to(names, *images):
    """For each labelled image, the number of the line that it gets, or 0."""
    entries = [
        Entry(f"line {number}", image, None, None, detections(row_of_boxes(number), [0.9] * number))
        for number, image in enumerate(images, start=1)
    ]
    return [len(found) for found in aligned(entries, names)[0]]


@pytest.mark.parametrize(
    "image", ["é.jpg", "./é.jpg", "../x/é.jpg", "/photos/é.jpg", r"C:\Users\me\é.jpg", "x//e\u0301.jpg"]
)
def test_an_image_may_be_named_by_any_kind_of_path(image):
    assert lines_given_to(["b.jpg", "é.jpg"], image) == [0, 1]


def test_namesakes_are_told_apart_by_their_longest_ending():
    names = ["day/cam/a.jpg", "night/cam/a.jpg", "a.jpg"]
    assert lines_given_to(names, r"D:\night\cam\a.jpg", "a.jpg", "copy/day/x/../cam/a.jpg") == [3, 1, 2]


@pytest.mark.parametrize("stranger", ["dusk/a.jpg", "/elsewhere/dusk/a.jpg"])
def test_a_namesake_that_the_labels_lack_gives_way_to_closer_paths(stranger):
    assert lines_given_to(["day/a.jpg"], stranger, "day/a.jpg") == [2]
    assert lines_given_to(["day/a.jpg", "night/a.jpg"], stranger, "day/a.jpg", "night/a.jpg") == [2, 3]


def test_a_namesake_in_another_split_never_stands_in():
    names = ["test/images/a.jpg", "test/images/b.jpg"]
    assert lines_given_to(names, "train/images/a.jpg", "test/images/b.jpg") == [0, 2]


@pytest.mark.parametrize("images", [["a.jpg"], ["dusk/a.jpg"], ["a.jpg", "day/a.jpg"]])
def test_a_name_that_fits_two_images_is_refused(images):
    with pytest.raises(DatasetError, match=r"line 1: \S*a.jpg could be \S*day.a.jpg or \S*night.a.jpg"):
        lines_given_to(["day/a.jpg", "night/a.jpg"], *images)


@pytest.mark.parametrize("images", [["a.jpg", "a.jpg"], ["/photos/a.jpg", "a.jpg"], ["x/a.jpg", "y/a.jpg"]])
def test_a_repeated_image_is_refused(images):
    with pytest.raises(DatasetError, match=r"line 2: \S*a.jpg repeats line 1"):
        lines_given_to(["a.jpg"], *images)


@pytest.mark.parametrize(("images", "shown"), [(["b.png"], r"b\.png"), ([], "no image at all")])
def test_no_match_at_all_is_refused_with_names_from_both_sides(images, shown):
    with pytest.raises(DatasetError, match=rf"none of the 1 labelled images: it has {shown}.*a\.jpg"):
        lines_given_to(["a.jpg"], *images)


def test_another_size_than_the_images_is_refused():
    with pytest.raises(DatasetError, match=r"line 1: a\.jpg is said to be 480x640, but .* is 640x480"):
        aligned([Entry("line 1", "a.jpg", 480, 640, detections())], ["a.jpg"])


def test_all_without_a_partner_is_counted():
    entries = [
        Entry("line 1", "a.jpg", 640, 480, detections()),
        Entry("line 2", "b.jpg", None, None, None),
        Entry("line 3", "z.jpg", 1, 1, detections(row_of_boxes(1), [0.9])),
    ]
    found, notes = aligned(entries, [f"{letter}.jpg" for letter in "abcdef"])
    assert [len(one) for one in found] == [0] * 6
    assert notes == [
        "The file leaves out 4 images, scored as having no detections (c.jpg, d.jpg, e.jpg, ...).",
        "The file reports an error for 1 image, scored as having no detections (b.jpg).",
        "The labels lack 1 image of the file, left unscored (z.jpg).",
    ]


def test_boxes_in_fractions_of_the_image_are_refused():
    with pytest.raises(DatasetError, match="Give pixels, not fractions"):
        aligned([Entry("line 1", "a.jpg", None, None, detections([[0.1, 0.2, 0.5, 0.6]], [0.9]))], ["a.jpg"])


@pytest.mark.parametrize("image", ["A.JPG", "a.png", "a", "http://host/a.jpg?v=2"])
def test_names_are_matched_as_in_label_files(image):
    assert lines_given_to(["a.jpg"], image) == [1]
    assert lines_given_to(["a.jpg"], "a.bmp", "a.jpg") == [2]
