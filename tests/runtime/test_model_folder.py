import json
import os

import pytest

import partsight
from partsight.errors import ModelError, PartsightError
from partsight.runtime.model_folder import write_model
from tests.runtime.fake_model import fake_card, fake_parts, write_fake_model


@pytest.fixture
def folder(tmp_path):
    return write_fake_model(tmp_path / "m")


def edit_card(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes), encoding="utf-8-sig")


def test_thresholds_can_be_edited_in_notepad(folder):
    edit_card(folder, thresholds={"nut": 0.9, "bolt": 0.1})
    assert partsight.load(folder).thresholds == {"nut": 0.9, "bolt": 0.1}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 5}, "format version 5.*Upgrade"),
        ({"roles": ["part"]}, "1 roles"),
        ({"format_version": "one"}, "damaged"),
        ({"thresholds": {"nut": 50, "bolt": 0.5}}, "thresholds nut"),
        ({"thresholds": {"nut": 0.5}}, "thresholds are for"),
        ({"treshold": 0.5}, "treshold"),
    ],
)
def test_a_newer_or_damaged_card_is_refused_by_name(folder, changes, message):
    edit_card(folder, **changes)
    with pytest.raises(ModelError, match=rf"model\.json.*{message}"):
        partsight.load(folder)


@pytest.mark.parametrize("name", ["model.json", "model.onnx"])
@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b"", lambda b: b"[" * 10**5, None])
def test_a_damaged_or_missing_file_is_refused_by_name(folder, name, damage):
    path = folder / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(ModelError, match=name):
        partsight.load(folder)


def test_a_failed_write_leaves_the_earlier_model_whole(folder, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_model(folder, fake_card(("a", "b")), fake_parts(), overwrite=True)
    assert partsight.load(folder).classes == ("nut", "bolt")
    assert list(folder.parent.iterdir()) == [folder]


def test_notes_kept_in_the_folder_outlive_the_model(folder):
    (folder / "notes.txt").write_text("approved")
    write_model(folder, fake_card(("a", "b")), fake_parts(), overwrite=True)
    assert partsight.load(folder).classes == ("a", "b")
    assert (folder / "notes.txt").read_text() == "approved"


def test_a_folder_of_other_things_is_never_replaced(tmp_path):
    (tmp_path / "photo.jpg").touch()
    with pytest.raises(PartsightError, match="not a model"):
        write_model(tmp_path, fake_card(), fake_parts(), overwrite=True)
