"""The rules' values as columns: of `inspect --csv`, of logs, of the history's export and of a table."""

import csv
import json
from pathlib import Path

import pytest

import partsight
from partsight.inspection.record import COLUMNS, column_of
from partsight.pipelines.inspecting import verdict_log
from tests.inspection.pieces import BLACK, GOOD

pytestmark = pytest.mark.usefixtures("workplace")
HEADINGS = {
    "bore": "bore",
    'a 2" nut, Ø 5': 'a 2" nut, Ø 5',
    "two\nlines": "values.two\\nlines",
    "two\\nlines": "two\\nlines",
    "=1+1": "values.=1+1",
    "'=1+1": "values.'=1+1",
    " verdict": "values. verdict",
    "verdict": "values.verdict",
    "values.verdict": "values.values.verdict",
    "Score": "values.Score",
    "logged_at": "values.logged_at",
    "other_values": "values.other_values",
    "piece": "values.piece",
}


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def log(values, names=None):
    with verdict_log(Path("log.csv"), lambda: values if names is None else names) as write:
        write({"image": "a.png", "verdict": "pass", "reasons": ["Fine"], "score": 0.5, "values": values})
    return rows("log.csv")


def test_inspect_gives_each_rule_a_column_after_the_fixed_ones():
    Path("own.toml").write_text(
        '[[rule]]\nname = "verdict"\nlabel = "nut"\ncount = 3\n[[rule]]\nlabel = "bolt"\nmax = 0'
    )
    table = partsight.inspect("m", [GOOD, BLACK], "own.toml", csv="out.csv").to_pandas()
    first, second = rows("out.csv")
    assert list(first) == [*COLUMNS, "other_values", "values.verdict", "bolt"]
    assert (first["verdict"], first["values.verdict"], first["bolt"], second["bolt"]) == (
        "pass",
        "3",
        "0",
        "",
    )
    assert list(table)[-2:] == ["values.verdict", "bolt"]
    assert table.loc[0, ["verdict", "values.verdict", "bolt"]].tolist() == ["pass", 3, 0]
    assert partsight.inspect("m", BLACK, "own.toml").to_pandas()["bolt"].isna().all()


def test_no_name_breaks_the_header_or_stands_for_another_column():
    assert {name: column_of(name) for name in HEADINGS} == HEADINGS
    values = {name: number for number, name in enumerate(HEADINGS)}
    log(values)
    for row in log(values):
        assert list(row) == ["logged_at", *COLUMNS, "other_values", *HEADINGS.values()]
        assert {name: int(row[heading]) for name, heading in HEADINGS.items()} == values
        assert (row["verdict"], row["score"], row["other_values"]) == ("pass", "0.5", "")


def test_a_log_with_hundreds_of_rules_goes_on():
    values = {f"the nut in place {number}": number for number in range(400)}
    log(values)
    assert log(values)[1]["the nut in place 399"] == "399"


def test_a_log_keeps_its_header_and_the_values_of_edited_rules():
    log({"old": 1, "kept": 2})
    row = log({"new": [9.5, 10], "kept": 0, "unmeasured": None})[1]
    assert list(row)[-2:] == ["old", "kept"]
    assert (row["old"], row["kept"], json.loads(row["other_values"])) == ("", "0", {"new": [9.5, 10]})


def test_a_released_log_has_the_values_among_its_reasons():
    Path("log.csv").write_bytes(b"logged_at,image,verdict,reasons,score\r\n")
    (row,) = log({"bore": 9.5})
    assert list(row.values())[1:] == ["a.png", "pass", 'Fine. Values: {"bore": 9.5}', "0.5"]


def test_rows_that_waited_lose_no_value():
    log({"kept": 1})
    content = Path("log.csv").read_bytes()
    Path("log.csv").unlink()
    log({"kept": 2, "new": 3, "newer": 4}, ["new", "kept"])
    Path("log.csv").rename("log.csv.waiting")
    Path("log.csv").write_bytes(content)
    row = log({})[1]
    assert (row["kept"], json.loads(row["other_values"])) == ("2", {"new": 3, "newer": 4})
