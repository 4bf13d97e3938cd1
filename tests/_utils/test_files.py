import errno
from pathlib import Path

import pytest

from partsight._utils import files
from partsight._utils.files import atomic_write
from partsight.errors import PartsightError


@pytest.fixture
def model(tmp_path):
    (tmp_path / "m").mkdir()
    for name in "card", "graph", "notes":
        (tmp_path / "m" / name).write_text(f"old {name}")
    return tmp_path / "m"


@pytest.fixture
def refusing(monkeypatch):
    """Renames onto a path fail so many times, as while a virus scanner or a spreadsheet has it open."""
    usual = Path.replace

    def refuse(held, times):
        refusals = iter(range(times))

        def replace(path, target):
            if target == held and next(refusals, None) is not None:
                raise PermissionError(errno.EACCES, "Access is denied")
            return usual(path, target)

        monkeypatch.setattr(files, "RETRY_PAUSES", (0, 0, 0))
        monkeypatch.setattr(Path, "replace", replace)

    return refuse


def rewrite(model, meanwhile=(), replacing=("card", "graph")):
    with atomic_write(model, replacing=replacing) as draft:
        draft.mkdir()
        (draft / "card").write_text("new card")
        for name in meanwhile:
            (model / name).write_text(f"their {name}")


def texts(folder):
    return sorted(path.read_text() for path in folder.rglob("*") if path.is_file())


def test_a_folder_keeps_all_but_what_it_replaces(model, tmp_path):
    with (model / "log").open("w") as log:
        rewrite(model, meanwhile=["results"])
        log.write("open log")
    assert texts(model) == ["new card", "old notes", "open log", "their results"]
    assert list(tmp_path.iterdir()) == [model]


def test_a_clash_of_names_loses_neither(model, tmp_path):
    with pytest.raises(PartsightError, match=r"card has been written into it.*m\.new-"):
        rewrite(model, meanwhile=["card"], replacing=())
    assert texts(model) == ["old graph", "old notes", "their card"]
    assert texts(next(tmp_path.glob("m.new-*"))) == ["new card"]


def test_if_the_swap_and_its_undoing_both_fail_both_folders_are_kept(model, tmp_path, refusing):
    refusing(model, times=99)
    with pytest.raises(PartsightError, match=r"m\.old-.*m\.new-"):
        rewrite(model)
    assert texts(tmp_path) == ["new card", "old card", "old graph", "old notes"]


def test_a_rename_that_is_blocked_for_a_moment_is_tried_again(model, refusing):
    refusing(model, times=3)
    rewrite(model)
    assert texts(model) == ["new card", "old notes"]


def test_results_for_a_file_that_is_held_are_kept_beside_it(tmp_path, refusing):
    (target := tmp_path / "verdicts.csv").write_text("old")
    refusing(target, times=99)
    with pytest.raises(PartsightError, match=r"verdicts\.new-\w+\.csv"), atomic_write(target) as draft:
        draft.write_text("new")
    assert texts(tmp_path) == ["new", "old"]
