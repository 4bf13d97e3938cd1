from pathlib import Path

import pytest

from partsight._utils.guard import NEW_FOLDER, Kind, guard_outputs
from partsight.errors import PartsightError
from partsight.outputs.layouts import DETECTION_LINES, VERDICT_LINES
from partsight.outputs.result_files import records_kind
from partsight.outputs.summary import summary_kind, write_summary

NOTE = Kind("a note", lambda path: path.read_text() == "note", suffixes=(".txt",))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "empty", "data":
        Path(name).mkdir()
    for name, text in {"note.txt": "note", "letter.txt": "Dear", "data/note.txt": "note"}.items():
        Path(name).write_text(text)
    Path("twin.txt").hardlink_to("note.txt")


def guard(outputs, inputs=()):
    kinds = [(Path(name), NOTE if "." in name or name == "-" else NEW_FOLDER) for name in outputs]
    guard_outputs((None, NOTE), *kinds, inputs=[None, *map(Path, inputs)])


def test_new_names_empty_folders_and_earlier_outputs_are_allowed():
    assert guard(["note.txt", "deep/new.txt", "empty", "fresh", "-"], ["data", "letter.txt"]) is None


@pytest.mark.parametrize(
    ("outputs", "inputs", "message"),
    [
        (["letter.txt"], [], "is not a note"),
        (["new.png"], [], "End its name in .txt"),
        (["data"], [], "is not an empty folder"),
        (["twin.txt"], ["note.txt"], "is an input"),
        (["data/note.txt"], ["data"], "never written to"),
        (["empty/../data/new"], ["data"], "never written to"),
        (["new.txt", "empty/../new.txt"], [], "Two outputs"),
        (["-", "-"], [], "Two outputs"),
        (["empty/a.txt", "empty"], [], "another output"),
        (["note.txt/a.txt"], [], "cannot be written"),
    ],
)
def test_everything_else_is_refused(outputs, inputs, message):
    with pytest.raises(PartsightError, match=message):
        guard(outputs, inputs)


def test_results_logs_and_summaries_replace_only_their_own_kind():
    write_summary(Path("check"), {"image_sizes": {}})
    write_summary(Path("compare"), {"subjects": []})
    Path("results").write_text('{"image": "a.png"}\n')
    Path("verdicts").write_text('{"image": "a.png", "verdict": "pass"}\n')
    Path("log").write_text('{"logged_at": "2026", "image": "a.png"}\n')
    kinds = {
        "check": summary_kind("check", "image_sizes"),
        "compare": summary_kind("compare", "subjects"),
        "results": records_kind("whole", DETECTION_LINES),
        "verdicts": records_kind("whole", VERDICT_LINES),
        "log": records_kind("log", DETECTION_LINES),
    }
    for name, kind in kinds.items():
        assert [other for other in (*kinds, "letter.txt") if kind.recognises(Path(other))] == [name]
