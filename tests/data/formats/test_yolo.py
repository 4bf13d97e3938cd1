import pytest

from tests.data.label_sets import BOLT, BOLT_ROW, CLASSES, NUT, NUT_ROW, PHOTO, notes, objects, read, refusal


def files(rows, **others):
    return {"images/a.jpg": PHOTO, "labels/a.txt": rows, **(others or {"classes.txt": CLASSES})}


@pytest.mark.parametrize(
    "rows",
    [
        "\ufeff0 0.1875 0.4 0.25 0.4\r\n\r\n",
        "0 0.1875 0.4 0.25 0.4\r",
        NUT_ROW.encode("utf-16"),
        "0\t.1875\t.4\t2.5E-1\t.4",
        "0.0 0.1875 0.4 0.25 0.4",
        "0,0.1875,0.4,0.25,0.4,\n,,,,",
        "0, 0.1875, 0.4, 0.25, 0.4",
        '"0","0,1875","0,4","0,25","0,4"',
        "0 0,1875 0,400 0,250 0,400",
        "0;0,1875;0,4;0,25;0,4",
        "# checked\nnut 0.1875 0.4 0.25 0.4  # by name",
        "0 0.1875 0.4 -0.25 0.4",
        "0 0.1875 0.4 0.25 0.4 0.93",  # a detector's confidence
        "0 0.0625 0.2 0.3125 0.3 0.1 0.6",  # a polygon
        "0 0.0625 0.2 0.3125 0.3 0.1 0.6 0.93",
        "0 0.0625 0.4 0.2 0.2 0.3125 0.4 0.2 0.6",  # an oriented box
        "0 0.1875 0.4 0.25 0.4 0.1 0.3 2 0 0 0",  # key points
        "0 0.1875 0.4 0.25 0.4 0.1 0.3 1",
    ],
)
def test_each_way_of_writing_a_row(tmp_path, rows):
    assert objects(read(tmp_path, files(rows))) == {"a.jpg": [NUT]}


def test_key_points_without_visibility_are_known_from_the_yaml(tmp_path):
    described = {"data.yaml": "names: [nut]\nkpt_shape: [2, 2]"}
    dataset = read(tmp_path, files("0 0.1875 0.4 0.25 0.4 0.1 0.3 0.2 0.5", **described))
    assert objects(dataset) == {"a.jpg": [NUT]}


def test_a_polygon_along_the_edge_is_not_taken_for_key_points(tmp_path):
    dataset = read(tmp_path, files("0 0.5 0.5 0.75 0.5 0.9 0.7 1 0.9 0.5 1"))
    assert objects(dataset) == {"a.jpg": [("nut", [80, 50, 160, 100])]}


def test_nor_is_it_taken_for_rows_run_together(tmp_path):
    dataset = read(tmp_path, files("0 0.5 0.5 0.9 0.5 1 0.6 0.95 0.9 0.9 1 0.6 0.95 0.5 0.7"))
    assert objects(dataset) == {"a.jpg": [("nut", [80, 50, 160, 100])]}


NOTES = {"categories": [{"id": "1", "name": "bolt"}, {"id": "0", "name": "nut"}]}


@pytest.mark.parametrize(
    "lists",
    [
        {"classes.txt": "\ufeffnut \r\n\r\nbolt\r\n"},
        {"classes.txt": "0: nut\n1: bolt"},
        {"labels/classes.txt": CLASSES},
        {"cfg/obj.names": CLASSES},
        {"labels/_darknet.labels": CLASSES},
        {"data.yaml": "names: ['nut', 'bolt']", "README.roboflow.txt": "Exported\n1 image"},
        {"parts.YML": "names:\n  1: bolt\n  0: nut", "hyp.yaml": "lr0: 0.01"},
        {"notes.json": NOTES, "classes.txt": "bolt\nnut"},  # Label Studio
    ],
)
def test_each_kind_of_class_list(tmp_path, lists):
    dataset = read(tmp_path, files(BOLT_ROW + NUT_ROW, **lists))
    assert dataset.classes == ("nut", "bolt")
    assert objects(dataset) == {"a.jpg": [BOLT, NUT]}


def test_class_names_stay_text(tmp_path):
    dataset = read(tmp_path, files(NUT_ROW, **{"data.yaml": "names: [no, 010, 1e3, null]"}))
    assert dataset.classes == ("no", "010", "1e3", "null")


def test_each_folder_is_read_by_its_own_list(tmp_path):
    one = {"one/a.jpg": PHOTO, "one/a.txt": NUT_ROW, "one/classes.txt": CLASSES}
    two = {"two/b.jpg": PHOTO, "two/b.txt": "1" + NUT_ROW[1:], "two/classes.txt": "bolt\nnut"}
    assert objects(read(tmp_path, one | two)) == {"a.jpg": [NUT], "b.jpg": [NUT]}


@pytest.mark.parametrize("other", ["classes.txt", "labels/classes.txt"])
def test_lists_that_disagree_are_refused_until_one_is_chosen(tmp_path, other):
    both = files(NUT_ROW, **{other: "bolt\nnut", "data.yaml": "names: [nut, bolt]"})
    message = refusal(tmp_path, both)
    assert "classes.txt" in message
    assert "data.yaml" in message
    assert objects(read(tmp_path, both, "data.yaml")) == {"a.jpg": [NUT]}


def test_without_a_list_classes_are_numbers(tmp_path):
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.txt": BOLT_ROW})
    assert dataset.classes == ("0", "1")
    assert "classes are numbers" in next(iter(notes(dataset)))


def test_an_image_may_be_called_labels(tmp_path):
    dataset = read(tmp_path, {"labels.jpg": PHOTO, "labels.txt": NUT_ROW, "classes.txt": CLASSES})
    assert objects(dataset) == {"labels.jpg": [NUT]}


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("1 50 50 20 80", "80 looks like pixels"),
        ("7 0.5 0.5 0.1 0.1", "class 7 is not in classes.txt"),
        ("-1 0.5 0.5 0.1 0.1", "not a class number"),
        ("0.5 0.5 0.1 0.1 1", "not a class number"),
        ("0 0.5 0.5 0.1", "4 of the five values"),
        ("0 0.5 nan 0.1 0.1", "'nan'"),
        ("0 0.5 0.5 0.1 0.1 45.5", "45.5, is neither a confidence"),
        ("0 1.5 0.5 0.1 0.1", "far outside"),
        *((" ".join([NUT_ROW.strip()] * count), "run together") for count in (2, 3, 5)),
    ],
)
def test_refusals_name_the_line_and_the_value(tmp_path, row, words):
    message = refusal(tmp_path, files(f"{NUT_ROW}\n{row}"))
    assert "labels/a.txt, line 3" in message
    assert words in message
