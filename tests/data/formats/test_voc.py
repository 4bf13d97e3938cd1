import math

import pytest

from tests.data.label_sets import BOLT, NUT, PHOTO, notes, objects, read, refusal, voc, voc_object

ROTATION = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
PART = voc_object("hand", [1, 1, 5, 5]).replace("object>", "part>")
TURNED = f"<robndbox><cx>30</cx><cy>40</cy><w>40</w><h>20</h><angle>{math.pi / 2}</angle></robndbox>"
POLYGON = "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in [(10, 20), (50, 30), (20, 60)])


@pytest.mark.parametrize(
    ("item", "box"),
    [
        (voc_object("nut", [11, 21, 50, 60]), [10, 20, 50, 60]),
        (voc_object("nut", [50, 60, 11, 21]), [10, 20, 50, 60]),
        (voc_object("nut", [0, 0, 50, 60]), [0, 0, 50, 60]),
        (voc_object("nut", [10.0, 20.0, 50.0, 60.0]), [10, 20, 50, 60]),
        (voc_object("nut", [10, 20, 50, 60.5]), [10, 20, 50, 60.5]),
        (voc_object("nut", ["10,25", 20, 50, 60]), [10.25, 20, 50, 60]),
        (voc_object("nut", ["10,250", 20, 50, 60]), [10.25, 20, 50, 60]),
        (voc_object("\n nut ", [" 11\n", 21, 50, 60], PART), [10, 20, 50, 60]),
        (voc_object("nut", [10.0, 30.0, 50.0, 50.0], ROTATION), [20, 20, 40, 60]),
        (f"<object><name>nut</name>{TURNED}</object>", [20, 20, 40, 60]),
        (f"<object><name>nut</name><polygon>{POLYGON}</polygon></object>", [10, 20, 50, 60]),
        (f"<objects>{voc_object('nut', [11, 21, 50, 60])}</objects>", [10, 20, 50, 60]),
    ],
)
def test_each_way_of_giving_a_box(tmp_path, item, box):
    assert objects(read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(item)})) == {"a.jpg": [("nut", box)]}


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f'<?xml version="1.0" encoding="gb2312"?>{text}'.encode("gb2312"),
        lambda text: f'\r\n<?xml version="1.0"?><!-- checked -->{text}',
        lambda text: text.upper(),
        lambda text: text.replace("<annotation>", '<annotation xmlns="urn:example">'),
    ],
)
def test_encodings_and_spellings(tmp_path, respell):
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.xml": respell(voc(("螺母", NUT[1])))})
    assert objects(dataset) == {"a.jpg": [("螺母", NUT[1])]}


def test_difficult_is_kept_and_classes_are_sorted(tmp_path):
    hard = voc_object("nut", [11, 21, 50, 60], "<difficult>True</difficult>")
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(hard, BOLT)})
    assert dataset.classes == ("bolt", "nut")
    assert dataset.samples[0].difficult.tolist() == [True, False]


def test_a_stray_click_is_not_an_object(tmp_path):
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(NUT, voc_object("nut", [70, 70, 70, 70]))})
    assert objects(dataset) == {"a.jpg": [NUT]}
    assert notes(dataset) == {"boxes without area dropped": 1}


@pytest.mark.parametrize("content", [voc(), "", "\r\n"])
def test_a_file_without_objects_is_a_good_part(tmp_path, content):
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(NUT), "b.jpg": PHOTO, "b.xml": content})
    assert objects(dataset) == {"a.jpg": [NUT], "b.jpg": []}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (voc(NUT)[:-30], "damaged XML"),
        (voc(("螺母", NUT[1])).encode("gbk"), "UTF-8"),
        (voc("<object><name>nut</name></object>"), "line 2: the object 'nut' has no <bndbox>"),
        (voc(voc_object("", [1, 1, 9, 9])), "class name"),
        (voc(voc_object("nut", [1, 1, "NaN", 9])), "xmax is 'NaN'"),
        (voc(voc_object("nut", ["1,024", 1, 9, 9]), size=(1600, 1000)), "thousands or decimals"),
        (voc(voc_object("nut", ["1,024", 1, 9, 9]), size=(0, 0)), "thousands or decimals"),
        (voc(voc_object("nut", [0.1, 0.2, 0.3, 0.6])), "fractions"),
        (voc(voc_object("nut", [1, 1, 9, 9], "<difficult>maybe</difficult>")), "'maybe'"),
        (voc(NUT).replace("object>", "item>"), "not inside <object>"),
        ("<doc><outputs/></doc>", "no labels of a known format"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, words):
    message = refusal(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(NUT), "b.jpg": PHOTO, "b.xml": content})
    assert "b.xml" in message
    assert words in message
    assert "a.xml" not in message


def test_names_that_look_the_same_are_one_class(tmp_path):
    names = ["écrou M6", " écrou\N{NO-BREAK SPACE}M6", "e\N{COMBINING ACUTE ACCENT}crou M6"]
    dataset = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(*[(name, NUT[1]) for name in names])})
    assert dataset.classes == ("écrou M6",)
