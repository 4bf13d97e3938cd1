import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.detections import Detections
from partsight.errors import RulesError
from partsight.inspection.observation import Observation
from partsight.inspection.rules import Rule
from partsight.inspection.rules_file import read_rules

CLASSES = ("nut", "bolt", "螺栓")


@given(st.integers(0, 999), st.sets(st.sampled_from(CLASSES), min_size=1), st.booleans(), st.integers(0, 4))
def test_a_rule_counts_as_a_plain_loop_does(seed, labels, regional, number):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 10, (8, 2)) * 10.0
    found = Detections(np.hstack([corners, corners + 20]), np.ones(8), rng.integers(3, size=8), CLASSES)
    region, count = [20, 30, 80, 70] if regional else None, 0
    for name, (left, top, right, bottom) in zip(found.names, found.boxes, strict=True):
        count += name in labels and (
            not regional or (20 <= (left + right) / 2 <= 80 and 30 <= (top + bottom) / 2 <= 70)
        )
    for limits, holds in [
        ({"count": number}, count == number),
        ({"max": number}, count <= number),
        ({"min": number + 1}, count > number),
        ({"min": number, "max": number + 1}, number <= count <= number + 1),
    ]:
        assert Rule(label=sorted(labels), region=region, **limits).check(Observation(found)).holds == holds


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ('label = "nuts"\nmax = 0', "rule 2 names 'nuts'.*classes are 'nut', 'bolt' and '螺栓'"),
        ('label = "Nut"\nmax = 0', "names 'Nut'"),
        ('label = "nut"\nmaximum = 0\nmin = 1', "rule 2: unknown key 'maximum'"),
        ('labels = ["nut"]\nmax = 0', "unknown key 'labels'. Use 'label'"),
        ("max = 0", "label is missing"),
        ("label = []\nmax = 0", r"label is \[\]"),
        ('label = "nut"', "no piece could fail it"),
        ('label = "nut"\nmin = 0', "no piece could fail it"),
        ('label = "nut"\ncount = 1\nmax = 2', "not both"),
        ('label = "nut"\nmin = 3\nmax = 2', "min 3 is above max 2"),
        ('label = "nut"\nmax = -1', "max is -1"),
        ('label = "nut"\nmax = 1.5', "max is 1.5"),
        ('label = "nut"\nmax = false', "max is False"),
        ('label = "nut"\nmax = 0\nregion = [0.1, 0.1, 0.9, 0.9]', "in pixels"),
        ('label = "nut"\nmax = 0\nregion = [100, 80, 50, 60]', "left, top, right, bottom"),
        ('label = "nut"\nmax = 0\nregion = [0, 0, nan, 9]', "region is nan"),
        ('label = "nut"\nmax = 0\nregion = [0, 0, 9]', "region is"),
        ('label = "nut"\nmax = 0\n[[rules]]\nlabel = "bolt"', "unknown key 'rules'. Use 'rule'"),
        ("label = nut", "not TOML.*line 5"),
    ],
)
def test_a_rule_that_is_in_doubt_is_refused_by_name(tmp_path, rule, message):
    (tmp_path / "r.toml").write_text(f'[[rule]]\nlabel = "nut"\nmax = 9\n[[rule]]\n{rule}', "utf-8")
    with pytest.raises(RulesError, match=rf"r\.toml.*{message}"):
        read_rules(tmp_path / "r.toml", CLASSES)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"rule = []",
        b"rule = [1]",
        b'[rule]\nlabel = "nut"\nmax = 0',
        "[[rule]]".encode("utf-16"),
        b"a = " + b"[" * 9999,
        b"#" * (2 << 20),
    ],
    ids=range(7),
)
def test_a_file_without_usable_rules_is_refused(tmp_path, content):
    (tmp_path / "r.toml").write_bytes(content)
    with pytest.raises(RulesError, match=r"r\.toml"):
        read_rules(tmp_path / "r.toml", CLASSES)


def test_a_file_from_notepad_is_read(tmp_path):
    (tmp_path / "r.toml").write_bytes('[[rule]]\r\nlabel = "螺栓"\r\ncount = 4\r\n'.encode("utf-8-sig"))
    assert read_rules(tmp_path / "r.toml", CLASSES)[0] == [Rule(label=["螺栓"], count=4)]
