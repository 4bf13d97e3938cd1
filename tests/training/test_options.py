import inspect
from pathlib import Path

import pytest

import partsight
from partsight.training.options import KINDS, Options, flag


def test_python_and_the_command_line_show_every_option(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    assert set(inspect.signature(partsight.train).parameters) == {*KINDS, "listener"}
    shown = cli("train", "--help").out.split()
    assert {flag(name) for name in KINDS if name != "data"} | {"--no-augment", "--from"} <= set(shown)


def test_paths_and_scales_may_be_text():
    options = Options(data="a", out="m", val="v", anchor_scales="32, 64")
    assert (options.data, options.out, options.val) == ((Path("a"),), Path("m"), Path("v"))
    assert (
        options.anchor_scales == Options(data="a", out="m", anchor_scales=[32, 64]).anchor_scales == (32, 64)
    )


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="minuts"):
        partsight.train("data", "m", minuts=1)
