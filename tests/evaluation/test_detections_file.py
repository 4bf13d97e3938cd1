import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.errors import DatasetError
from partsight.evaluation import detections_file
from partsight.evaluation.detections_file import read_file

NUT = {"label": "écrou", "score": 0.9, "box": [1.0, 2.0, 30.0, 40.5]}
LINES = [
    {"image": "a.jpg", "width": 64, "height": 48, "detections": [NUT], "remark": "a\u2028b"},
    {"image": "螺母.jpg", "detections": []},
    {"image": "c.jpg", "error": "cut short"},
]
RESULT = {"image_id": 7, "category_id": 0, "bbox": [1, 2, 10, 20], "score": 0.5}


def saved(folder, *values, name="found.jsonl"):
    path = folder / name
    path.write_text("\n".join(one if isinstance(one, str) else json.dumps(one) for one in values), "utf-8")
    return path


def read_entries(path):
    return read_file(path)[0]


def with_nut(**changes):
    return {"image": "a.jpg", "detections": [NUT, NUT | changes]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r\n \r\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    path = tmp_path / "found.jsonl"
    path.write_bytes(
        "".join(json.dumps(one, ensure_ascii=False) + line_end for one in LINES).encode(encoding)
    )
    first, second, third = read_entries(path)
    assert (first.image, first.width, first.height, first.found.to_records()) == ("a.jpg", 64, 48, [NUT])
    assert (second.image, second.width, len(second.found)) == ("螺母.jpg", None, 0)
    assert third.found is None


def test_a_class_name_is_spelled_as_the_label_readers_spell_it(tmp_path):
    (entry,) = read_entries(saved(tmp_path, with_nut(label=" e\u0301crou ")))
    assert entry.found.classes == ("écrou",)


def test_windows_files_joined_end_to_end_are_read(tmp_path):
    assert len(read_entries(saved(tmp_path, *("\ufeff" + json.dumps(line) for line in LINES)))) == 3


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"image": "a.jpg", "detec', "not a whole JSON object"),
        ('{"image": ' + "[" * 100_000, "not a whole JSON object"),
        ("17", "it is 17 (it should be an object)"),
        ({"detections": []}, "image is missing"),
        ({"image": "a.jpg"}, 'neither "detections" nor "error"'),
        (with_nut(score=97), "detections[1].score is 97"),
        (with_nut(score=float("nan")), "detections[1].score is nan"),
        (with_nut(label="\x1b[2J"), "Rename it"),
        (with_nut(label=None), "detections[1].label is None"),
        (with_nut(box=[1, 2, 3]), "detections[1].box[3] is missing"),
        (with_nut(box=[0, 0, 1e308, 1e308]), "detections[1].box[2] is 1e+308"),
        (with_nut(box=[50, 50, 10, 10]), "[50, 50, 10, 10] (a box is left, top, right, bottom"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_is_named_with_its_number_and_value(tmp_path, line, complaint):
    with pytest.raises(DatasetError, match=r"found\.jsonl(.|\n)*line 3: ") as refused:
        read_entries(saved(tmp_path, LINES[0], "", line))
    assert complaint in str(refused.value)


def test_many_bad_lines_make_one_short_message(tmp_path):
    with pytest.raises(DatasetError, match=r"line 20: .*\n  and 80 more"):
        read_entries(saved(tmp_path, *["{"] * 100))


def test_a_file_that_is_not_text_is_refused(tmp_path):
    (tmp_path / "best.pt").write_bytes(b"PK\x03\x04\xff\xfe\x80")
    with pytest.raises(DatasetError, match=r"best\.pt is not UTF-8"):
        read_entries(tmp_path / "best.pt")


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(detections_file, "MAX_DOCUMENT_BYTES", 10)
    with pytest.raises(DatasetError, match="the limit of 10"):
        read_entries(saved(tmp_path, *LINES))


def test_a_bad_coco_result_is_named(tmp_path):
    with pytest.raises(DatasetError, match=r"\[1\]\.bbox\[2\] is -4"):
        read_entries(saved(tmp_path, [RESULT, RESULT | {"bbox": [0, 0, -4, 4]}]))


@given(st.sampled_from([LINES[0], [RESULT]]), st.integers(0, 150), st.integers(0, 9), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_cleanly_refused(tmp_path_factory, value, start, length, junk):
    folder = tmp_path_factory.mktemp("damaged")
    whole = json.dumps(value).encode()
    (folder / "found").write_bytes(whole[:start] + junk + whole[start + length :])
    try:
        entries, results = read_file(folder / "found")
    except DatasetError as error:
        message = str(error)
        assert str(folder / "found") in message
    else:
        assert all(0 <= confidence <= 1 for entry in entries for confidence in entry.found.scores)
        assert all(0 <= result.score <= 1 for result in results)
