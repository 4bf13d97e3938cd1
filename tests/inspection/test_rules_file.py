import pytest

import partsight
from partsight.errors import RulesError
from partsight.inspection.rules import CountRule
from partsight.inspection.rules_file import read_rules
from tests.runtime.fake_model import write_fake_model, write_version_2


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_fake_model(tmp_path_factory.mktemp("rules") / "m")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ('label = "nuts"\nmax = 0', "rule 2 names 'nuts'.*classes are 'nut', 'bolt' and 'anomaly'"),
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
        ('label = "nut"\nmax = 0\nregion = [0, 0, nan, 9]', "region is .*nan"),
        ('label = "nut"\nmax = 0\nregion = [0, 0, 9]', "region is"),
        ('label = "nut"\nmax = 0\n[[rules]]\nlabel = "bolt"', "unknown key 'rules'. Use 'rule'"),
        ('label = "nut"\nmax = 0\nregion = [150, 0, 400, 90]', "mostly outside the model's frames"),
        ('label = "nut"\nmax = 0\nregion = [-300, -300, 9, 9]', "mostly outside"),
        ('label = "nut"\nmax = 0\nregion = [[9, 90], [300, 90], [300, 400]]', "mostly outside"),
        ('label = "nut"\nmax = 0\nregion = [[0, 0], [9, 0], [0, 9], [9, 9]]', "cross"),
        ('label = "nut"\nmax = 0\nregion = [[0, 0], [5, 5], [9, 9]]', "three or more corners"),
        ('label = "nut"\nmax_size = 9', "Use 'max_size_px' or 'max_size_mm'"),
        ('label = "nut"\ncount = 1\nmax_size_px = 9', "a count, a size or a distance"),
        ('label = "nut"\nmin_size_px = 1\nmax_size_mm = 9', "or else the same in _mm"),
        ('label = "nut"\nmin_size_px = 9\nmax_size_px = 1', "must be under the most"),
        ('label = "nut"\nmax_size_mm = 9', "Give --calibration"),
        ('between = ["a", "b"]\nmax_distance_px = 9', "must name two rules"),
        ('label = "nut"\nmax = 0\nreference = "a.png"', "Give --reference"),
        ('label = "nut"\nmax = 0\nlimit = 0', "limit is 0"),
        ('label = "nut"\nmax = 0\nanomalies = false', "at the top of the file"),
        ('label = "nut"\nmax = 0\n[[ignore]]\nlabel = "nut"', "ignore 1: region is missing"),
        ("label = nut", "not TOML.*line 5"),
        ('label = "nut"\nmax_size_px = 20,5', "line 6.*decimal point"),
        ('label = "nut"\nmax_size_px = "20,5"', "'20,5'.*decimal point"),
        ('label = "nut"\nmax = 0\nregion = [0, 0, 20,5, 30]', "decimal point"),
        ('label = "nut"\nmax = 0\nregion = [[0, 0], [20,5, 0], [9, 9]]', "decimal point"),
        ('label = "good\\nut"\nmax = 0', "line 5 has a backslash"),
        ('label = "nut"\nmax = 0\nreference = ["designs\\top.png"]', "line 7 has a backslash"),
        ('label = "nut"\nmax = 0\n[[ignore]]\nregion = [0, 0, 9, 9]\nlimit = 2', "limit belongs at the top"),
        ("max_distance_px = 9", "between is missing"),
    ],
)
def test_a_rule_that_is_in_doubt_is_refused_by_name(model, tmp_path, rule, message):
    (tmp_path / "r.toml").write_text(f'[[rule]]\nlabel = "nut"\nmax = 9\n[[rule]]\n{rule}', "utf-8")
    with pytest.raises(RulesError, match=rf"r\.toml.*{message}"):
        partsight.load_inspector(model, tmp_path / "r.toml")


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"rule = []",
        b"anomalies = false",
        b"rule = [1]",
        b'[rule]\nlabel = "nut"\nmax = 0',
        "[[rule]]".encode("utf-16"),
        b"a = " + b"[" * 9999,
        b"#" * (2 << 20),
    ],
    ids=range(8),
)
def test_a_file_without_usable_rules_is_refused(model, tmp_path, content):
    (tmp_path / "r.toml").write_bytes(content)
    with pytest.raises(RulesError, match=r"r\.toml"):
        partsight.load_inspector(model, tmp_path / "r.toml")


@pytest.mark.parametrize(
    ("text", "limit"), [("limit = 0.005", 0.005), ("limit = 200", 200), ("anomalies = true", 1)]
)
def test_a_file_may_hold_only_a_limit_or_the_check_for_anomalies(tmp_path, text, limit):
    (tmp_path / "r.toml").write_text(text)
    rule_set = read_rules(tmp_path / "r.toml")
    assert (rule_set.rules, rule_set.anomalies, rule_set.limit) == ((), True, limit)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((f"limit = {limit}", "limit is") for limit in ("0", "0.004", "201", "nan", "true", "'1'")),
        ("limit = 0,9", "decimal point"),
        ("limit = '0,9'", "decimal point"),
        ("limit = '0.9'", "'0.9'. A number takes no quotes"),
        ("limits = 1", "Use 'limit'"),
        ("anomalies = 1", "anomalies is 1"),
        ("anomalies = false", "no rules"),
    ],
)
def test_a_fault_at_the_top_is_named(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(RulesError, match=message):
        read_rules(tmp_path / "r.toml")


def test_a_file_from_notepad_is_read(tmp_path):
    (tmp_path / "r.toml").write_bytes('[[rule]]\r\nlabel = "螺栓"\r\ncount = 4\r\n'.encode("utf-8-sig"))
    assert read_rules(tmp_path / "r.toml").rules == (CountRule(label=["螺栓"], count=4),)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ('[[rule]]\nlabel = "anomaly"\nmax = 0', "has not learnt"),
        ("[[ignore]]\nregion = [0, 0, 9, 9]", "no rules"),
    ],
)
def test_an_earlier_model_is_refused_what_it_cannot_check(tmp_path, rules, message):
    (tmp_path / "r.toml").write_text(rules)
    with pytest.raises(RulesError, match=message):
        partsight.load_inspector(write_version_2(tmp_path / "m"), tmp_path / "r.toml")
