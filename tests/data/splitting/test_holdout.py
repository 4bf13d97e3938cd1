from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.data.dataset import Sample
from partsight.data.splitting.groups import NEIGHBOURS, Groups
from partsight.data.splitting.holdout import hold_out


def groups_of(labels, photograph=None, lots=None, videos=()):
    unused = np.zeros(0)
    samples = tuple(
        Sample(Path(), "", 1, 1, unused, np.array(it, int), unused, unused, unused) for it in labels
    )
    photograph = range(len(labels)) if photograph is None else [photograph.index(it) for it in photograph]
    videos = [list(it) for it in videos]
    return Groups(samples, np.array(photograph), lots or [None] * len(labels), videos, [])


def held_from(groups, seed=0):
    return hold_out(groups, range(len(groups.samples)), seed)


images = st.tuples(st.lists(st.integers(0, 4), max_size=3), st.integers(0, 40), st.none() | st.integers(0, 9))


@given(st.lists(images, min_size=1, max_size=60), st.integers(0, 30), st.integers(0, 9))
def test_nothing_leaks_and_training_keeps_every_class(images, video_length, seed):
    labels, photograph, lots = map(list, zip(*images, strict=True))
    video = sorted({photograph.index(it) for it in photograph})[:video_length]
    groups = groups_of(labels, photograph, lots, [video])
    chosen = held_from(groups, seed)

    assert sorted(chosen.train + chosen.val + chosen.at_cuts) == list(range(len(images)))
    assert len(chosen.val) <= len(images) / 2
    for held in chosen.val:
        for trained in chosen.train:
            assert photograph[held] != photograph[trained]
            assert lots[held] is None or lots[held] != lots[trained]
            if {groups.photograph[held], groups.photograph[trained]} <= set(video):
                gap = video.index(groups.photograph[held]) - video.index(groups.photograph[trained])
                assert abs(gap) > NEIGHBOURS
    kinds = [it or ["good"] for it in labels]
    assert {kind for index in chosen.train for kind in kinds[index]} == {kind for it in kinds for kind in it}
    assert chosen == held_from(groups, seed)


@pytest.mark.parametrize(("count", "held"), [(1, 0), (2, 1), (8, 2), (40, 10), (500, 60), (10_000, 200)])
def test_the_share_held_out(count, held):
    assert len(held_from(groups_of([[0]] * count)).val) == held


@pytest.mark.parametrize("seed", range(5))
def test_rare_classes_and_good_parts_are_on_both_sides(seed):
    labels = [[0]] * 300 + [[1], [0, 1], [2], [], []]
    chosen = held_from(groups_of(labels), seed)
    assert len({300, 301} & set(chosen.val)) == len({303, 304} & set(chosen.val)) == 1
    assert 302 in chosen.train


def test_many_good_parts_do_not_crowd_defects_out_of_validation():
    chosen = held_from(groups_of([[0]] * 100 + [[]] * 10_000))
    assert sum(index < 100 for index in chosen.val) >= 10


def test_of_a_large_and_a_small_lot_the_small_one_is_held_out():
    assert held_from(groups_of([[0]] * 100, lots=["a"] * 70 + ["b"] * 30)).val == list(range(70, 100))


def test_each_long_video_gives_one_unbroken_run():
    videos = [range(start, start + 100) for start in range(0, 500, 100)]
    chosen = held_from(groups_of([[0]] * 500, videos=videos))
    for video in videos:
        run = [index for index in chosen.val if index in video]
        assert run == list(range(run[0], run[0] + len(run)))
        assert 5 <= len(run) <= 20
    assert 0 < len(chosen.at_cuts) <= 2 * NEIGHBOURS * len(videos)


def test_short_clips_are_held_out_whole():
    chosen = held_from(groups_of([[0]] * 400, videos=[range(it, it + 10) for it in range(0, 400, 10)]))
    assert len(chosen.val) == 10 * len({index // 10 for index in chosen.val}) == 50
    assert chosen.at_cuts == []


@pytest.mark.parametrize("seed", range(5))
def test_defects_get_their_share_beside_a_long_sequence_of_good_pieces_that_repeats_itself(seed):
    photograph = [index if index < 100 or index % 7 else 100 for index in range(400)]
    groups = groups_of([[0]] * 100 + [[]] * 300, photograph, videos=[photograph[100:]])
    chosen = held_from(groups, seed)
    assert sum(index < 100 for index in chosen.val) == 20
    assert 20 <= sum(index >= 100 for index in chosen.val) <= 75


def test_faulty_pieces_without_boxes_get_their_share():
    groups = groups_of([[]] * 400)
    samples = [
        replace(each, truth="faulty" if row < 40 else "good") for row, each in enumerate(groups.samples)
    ]
    assert sum(index < 40 for index in held_from(replace(groups, samples=samples)).val) == 10
