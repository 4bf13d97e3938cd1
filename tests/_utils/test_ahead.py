import threading

import numpy as np
import pytest

from partsight._utils import ahead


@pytest.mark.parametrize(("size", "is_ahead"), [(10, True), (11, False)])
def test_the_next_item_is_made_meanwhile_unless_this_one_is_huge(monkeypatch, size, is_ahead):
    monkeypatch.setattr(ahead, "MOST_BYTES_AHEAD", 10)
    asked = threading.Event()

    def items():
        yield np.zeros(size, np.uint8)
        asked.set()
        raise OSError("unreadable")

    stream = ahead.one_ahead(items())
    assert len(next(stream)) == size
    assert asked.wait(30 if is_ahead else 0.05) == is_ahead
    with pytest.raises(OSError, match="unreadable"):
        next(stream)
