"""The benchmarks are too slow to run here, but each must start, and say what it did not measure."""

import sys
from importlib import import_module
from pathlib import Path

import pytest

from benchmarks import readme
from benchmarks.common import script
from benchmarks.common.bench import Bench
from tests.runtime.fake_model import write_fake_model

ROOT = Path(__file__).parents[2]
SCRIPTS = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for file in sorted((ROOT / "benchmarks").rglob("*.py"))
    if "__main__" in file.read_text("utf-8")
]


@pytest.mark.parametrize("name", SCRIPTS)
def test_every_script_explains_itself(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "--help"])
    with pytest.raises(SystemExit) as stop:
        import_module(name).main()
    assert not stop.value.code
    assert f"python -m {name}" in capsys.readouterr().out


def test_a_kept_model_is_used_and_named(tmp_path, capsys):
    write_fake_model(tmp_path / "bolts")
    assert Bench([tmp_path], tmp_path, tmp_path).model("bolts") == tmp_path / "bolts"
    assert "was not trained by this run" in capsys.readouterr().out


def test_a_missing_peer_or_set_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(script, "find_spec", lambda _: None)
    monkeypatch.setattr(sys, "argv", ["readme", *[str(tmp_path)] * 2, "--only", "patchcore", "good-pieces"])
    readme.main()
    out = capsys.readouterr().out
    assert "not measured. It needs anomalib" in out
    assert "`juice` is not measured. There is no juice/train/good" in out
