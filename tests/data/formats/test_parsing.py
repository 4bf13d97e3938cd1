"""The limits, and a fuzz of every parser. PARTSIGHT_FUZZ_ROUNDS makes the fuzz longer."""

import json
import os
import random
import re

import pytest

from partsight.data.formats import annotations as records
from partsight.data.formats import limits
from partsight.data.reading import read_dataset
from partsight.errors import DatasetError
from tests.data.label_sets import (
    BOLT,
    BOLT_ROW,
    CLASSES,
    NUT,
    NUT_ROW,
    PHOTO,
    coco,
    cvat,
    labelme,
    refusal,
    voc,
    write,
)


def test_xml_entities_are_not_expanded(tmp_path):
    write(tmp_path, {"private.txt": "not for labels"})
    for entity in ('"nut"', f'SYSTEM "{(tmp_path / "private.txt").as_uri()}"'):
        document = f"<!DOCTYPE annotation [<!ENTITY part {entity}>]>" + voc(("&part;", NUT[1]))
        message = refusal(tmp_path / "set", {"a.jpg": PHOTO, "a.xml": document})
        assert "entities are not expanded" in message
        assert "not for labels" not in message


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.json", "[" * 200_000), ("a.xml", "<a>" * 300 + "</a>" * 300), ("data.yaml", "names: " + "[" * 600)],
    ids=["json", "xml", "yaml"],
)
def test_deep_nesting_is_refused(tmp_path, name, content):
    rows = {"a.txt": NUT_ROW} if name == "data.yaml" else {}
    message = refusal(tmp_path, {"a.jpg": PHOTO, name: content, **rows})
    assert name in message
    assert "deep" in message or "depth" in message


def test_a_huge_file_is_refused_by_its_size(tmp_path):
    with (write(tmp_path, {"a.jpg": PHOTO}) / "a.txt").open("wb") as file:
        file.truncate(limits.MAX_TEXT_BYTES + 1)
    assert "limit of 64 MiB" in refusal(tmp_path, {})


def test_too_many_objects_are_refused_once(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_OBJECTS", 3)
    message = refusal(tmp_path, {"a.jpg": PHOTO, "a.txt": NUT_ROW * 9})
    assert message.count("more than 3 objects") == 1


def test_folders_nested_too_deeply_are_refused(tmp_path):
    assert "32 deep" in refusal(tmp_path, {"d/" * 34 + "a.txt": NUT_ROW})


SHAPES = (
    '<image name="a.jpg" width="160" height="100" subset="train">'
    '<box label="nut" xtl="10" ytl="20" xbr="50" ybr="60" rotation="30"/>'
    '<polygon label="bolt" points="1,2;30,4;5,60"/></image>'
    '<track label="nut"><ellipse frame="0" outside="0" cx="30" cy="40" rx="9" ry="8"/></track>'
)
CIRCLE = {"label": "nut", "shape_type": "circle", "points": [[30, 40], [35, 45]], "group_id": 1}
SEEDS = {
    "voc": {"a.xml": voc(NUT, BOLT), "ImageSets/Main/train.txt": "a\nb 1\n"},
    "cvat": {"annotations.xml": cvat(SHAPES), "frame_000000.png": PHOTO},
    "coco": {"train.json": json.dumps(coco({"a.jpg": [NUT, BOLT]}))},
    "labelme": {"a.json": json.dumps(labelme(NUT, CIRCLE, imageData="AAAA"))},
    "darknet": {
        "a.txt": NUT_ROW + BOLT_ROW,
        "obj.names": CLASSES,
        "obj.data": "train = x/t.txt",
        "t.txt": "a.jpg",
    },
    "ultralytics": {
        "a.txt": NUT_ROW,
        "data.yaml": 'path: "."\ntrain: ["a"]\nnames: {0: "nut"}\nkpt_shape: [2, 3]',
    },
    "label-studio": {"a.txt": NUT_ROW, "notes.json": '{"categories": [{"id": 0, "name": "nut"}]}'},
}
TOKEN = re.compile(rb'"[^"]*"|\[[^][]*\]|\{[^{}]*\}|<[^<>]*>|[-\d.]+|\w+')
ODDITIES = [
    *(
        b"null",
        b"true",
        b"[]",
        b"{}",
        b"[[]]",
        b'""',
        b"0",
        b"-1",
        b"1e999",
        b"NaN",
        b"1e-320",
        b"1e12",
        b"9" * 400,
    ),
    *(
        b'"\\ud800"',
        b'"\\u0000"',
        b'"../.."',
        b'"' + b"x" * 300 + b'"',
        b"\xff",
        b"\0",
        b",",
        b"\n",
        b"&x;",
        b"",
    ),
    *(b"<a:b/>", b"<object/>", b"*x", b"!!python/none", "²".encode(), b"[" * 60 + b"]" * 60),
]


def mutated(data, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        tokens = list(TOKEN.finditer(data))
        if not tokens or rng.random() < 0.1:
            cut = rng.randrange(len(data) + 1)
            data = data[:cut] + rng.randbytes(rng.randrange(2)) + data[cut + rng.choice([0, 1, 9999]) :]
        else:
            token = rng.choice(tokens)
            new = rng.choice(ODDITIES) if rng.random() < 0.7 else rng.choice(tokens)[0]
            data = data[: token.start()] + new + data[token.end() :]
    return data


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SEEDS)
def test_damaged_files_give_sound_boxes_or_a_clean_refusal(tmp_path, kind):
    seed = SEEDS[kind]
    assert len(read_dataset(write(tmp_path, {"a.jpg": PHOTO, **seed}))) > 0
    rng = random.Random(kind)
    texts = [name for name in seed if isinstance(seed[name], str)]
    for _ in range(int(os.environ.get("PARTSIGHT_FUZZ_ROUNDS", 100))):
        name = rng.choice(texts)
        write(tmp_path, {**seed, name: mutated(seed[name].encode(), rng)})
        try:
            dataset = read_dataset(tmp_path)
        except DatasetError as error:
            assert str(tmp_path) in str(error)  # noqa: PT017 (either outcome is allowed)
            continue
        for sample in dataset.samples:
            assert (sample.boxes[:, 2:] > sample.boxes[:, :2]).all()
            assert ((sample.boxes >= 0) & (sample.boxes <= [160, 100, 160, 100])).all()
            assert (sample.areas > 0).all()
            assert set(sample.labels) <= set(range(len(dataset.classes)))
