import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from partsight.training.batches.mosaic import pack

SIDES = st.integers(1, 120)


@given(st.lists(st.tuples(SIDES, SIDES), max_size=40), SIDES, st.integers(0, 60))
def test_every_pixel_is_covered_once_and_each_rectangle_gets_its_room_once(sizes, side, least):
    layers, places = np.zeros((side, side), int), list(pack(sizes, side, least))
    for index, (left, top, width, height) in places:
        assert min(left, top) >= 0
        assert max(left + width, top + height) <= side
        assert index is None or (width >= sizes[index][0] and height >= sizes[index][1])
        layers[top : top + height, left : left + width] += 1
    assert (layers == 1).all()
    used = [index for index, _ in places if index is not None]
    assert len(used) == len(set(used))


def test_equal_tiles_fill_the_square_and_share_out_no_slivers():
    places = list(pack([(30, 30)] * 20, 100, least=30))
    assert [index for index, _ in places] == list(range(9))
