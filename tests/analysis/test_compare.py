import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.analysis.compare.comparison import distinct_names
from partsight.analysis.compare.loss_curves import MOST_POINTS, draw_curves, plot_curves, read_curves
from partsight.errors import ModelError, PartsightError


def test_names_take_only_the_folders_that_tell_them_apart():
    paths = ["runs/a/best", "runs/b/best", "old/b/best", "runs/yolo.json"]
    assert distinct_names(list(map(Path, paths))) == ["a/best", "runs/b/best", "old/b/best", "yolo.json"]


@given(st.lists(st.lists(st.sampled_from("ab"), min_size=1, max_size=4).map("/".join), unique=True))
def test_different_paths_never_share_a_name(paths):
    assert len(set(distinct_names([Path("/", path) for path in paths]))) == len(paths)


def test_one_path_spelled_twice_is_refused():
    with pytest.raises(PartsightError, match="given twice"):
        distinct_names([Path("a"), Path("b/../a")])


def curves_of(folder, rows):
    (folder / "history.json").write_text(json.dumps(rows))
    return read_curves(folder)


def lines(runs):
    return {
        chart.get_title("left"): [line.get_xydata() for line in chart.lines]
        for chart in plot_curves(runs).axes
    }


def test_each_run_is_on_the_charts_that_it_has_figures_for(tmp_path):
    first = [{"step": 10, "box_loss": 1, "class_loss": 2}, {"step": 10, "images": 3, "ap": 5, "ap50": 9}]
    charts = lines({"a": curves_of(tmp_path, first), "b": curves_of(tmp_path, [{"step": 20, "box_loss": 4}])})
    assert [(title, np.concatenate(points).tolist()) for title, points in charts.items()] == [
        ("total loss", [[10, 3], [20, 4]]),
        ("box loss", [[10, 1], [20, 4]]),
        ("class loss", [[10, 2]]),
        ("validation AP50", [[10, 9]]),
        ("validation AP", [[10, 5]]),
    ]


def test_a_long_run_is_averaged_and_a_pause_is_not_bridged(tmp_path):
    steps = [*range(10, 20_000, 10), *range(40_000, 60_000, 10)]
    (line,) = lines({"a": curves_of(tmp_path, [{"step": at, "box_loss": at / 2} for at in steps])})[
        "box loss"
    ]
    drawn = line[~np.isnan(line[:, 0])]
    assert len(line) - 1 == len(drawn) <= MOST_POINTS + 2
    assert drawn[:, 1] == pytest.approx(drawn[:, 0] / 2)
    assert not ((drawn[:, 0] > 20_000) & (drawn[:, 0] < 40_000)).any()


@pytest.mark.filterwarnings("error")
def test_names_are_lettered_as_text(tmp_path):
    curves = curves_of(tmp_path, [{"step": 10, r"$\nosuch$_loss": 1}])
    first, second = (draw_curves({name: curves}) for name in (r"_$\nosuch$ 螺母", r"_$\nosuch$ 螺栓"))
    assert (first != second).any()


@pytest.mark.parametrize("content", ["[{", "{}", '[{"box_loss": 1}]', '[{"step": 1, "box_loss": "high"}]'])
def test_a_damaged_history_is_named(tmp_path, content):
    (tmp_path / "history.json").write_text(content)
    with pytest.raises(ModelError, match=r"history\.json is damaged"):
        read_curves(tmp_path)
