"""The present and the past of a station, over HTTP."""

import csv
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest

from partsight.inspection.record import FoundObject, Piece
from partsight.station.http import live
from tests.inspection.pieces import BLACK, GOOD, STRAY_BOLT
from tests.station.http.clients import send
from tests.station.lines import png


@pytest.fixture
def client(serve):
    client = serve(two_jobs=True)
    for name, rgb, job in (
        ("SN-1", GOOD, 1),
        ("=1+1", STRAY_BOLT, 1),
        ("sn-3", STRAY_BOLT, 2),
        ("dark", BLACK, 1),
    ):
        send(client, rgb, name, job=job)
    return client


def names(client, **query):
    return [piece["image"] for piece in client.get("/pieces", params=query).json()]


def test_a_search_takes_name_verdict_job_time_and_pages(client):
    soon = datetime.now(UTC) + timedelta(minutes=5)
    assert names(client, name="Sn-") == names(client, verdict="pass") == ["sn-3", "SN-1"]
    assert names(client, verdict="pass", job=2) == ["sn-3"]
    assert (names(client, since=soon.isoformat()), len(names(client, until=soon.isoformat()))) == ([], 4)
    assert names(client, limit=1, before=3) == ["=1+1"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/pieces?verdict=good", 422),
        ("/pieces?since=yesterday", 422),
        ("/pieces?until=0001-01-01T00:00", 422),
        (f"/pieces?job={2**70}", 422),
        ("/pieces?limit=100000", 422),
        ("/pieces/99", 404),
        ("/pieces/99/picture", 404),
        ("/statistics?shift=2030-01-01T00:00&since=2030-01-01T00:00", 422),
    ],
)
def test_a_bad_question_gets_a_clean_refusal(serve, path, status):
    answer = serve().get(path)
    assert (answer.status_code, list(answer.json())) == (status, ["error"])


def test_a_picture_comes_with_boxes_or_bare_and_is_only_ever_reduced(client):
    def picture(**query):
        content = client.get("/pieces/2/picture", params=query).content
        return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)[..., ::-1].astype(int)

    assert np.abs(picture(boxes=False) - STRAY_BOLT).mean() < 3 < np.abs(picture() - STRAY_BOLT).mean()
    assert (picture(side=80).shape, picture(side=999).shape) == ((48, 80, 3), (96, 160, 3))


def test_a_mark_is_found_and_taken_back_and_leaves_the_verdict(client):
    marked = client.put("/pieces/2/mark", json={"mark": "good"}).json()
    assert (marked["mark"], marked["verdict"], names(client, mark="any")) == ("good", "fail", ["=1+1"])
    assert client.put("/pieces/2/mark", json={}).status_code == 422
    client.put("/pieces/2/mark", json={"mark": None})
    assert names(client, mark="any") == []


def test_the_export_follows_the_search_and_holds_no_formula(client):
    lines = client.get("/pieces.csv?verdict=fail").content.decode("utf-8-sig").splitlines()
    assert [row["image"] for row in csv.DictReader(lines)] == ["'=1+1"]


def test_the_openapi_page_describes_every_field_of_a_record(client):
    schemas, page = client.get("/openapi.json").json()["components"]["schemas"], client.get("/docs").text
    for name, shape in {"Verdict": Piece, "FoundObject": FoundObject}.items():
        for field in shape.__annotations__:
            assert schemas[name]["properties"][field]["description"]
            assert f"<th>{field}<" in page
    assert {"cause", "values", "tools", "notes"} <= schemas["Verdict"]["properties"].keys()
    for piece in client.get("/pieces").json():
        assert set(schemas["Verdict"]["required"]) <= piece.keys() <= schemas["Verdict"]["properties"].keys()


def test_statistics_are_of_a_shift_or_of_a_span(client):
    now = client.get("/statistics").json()
    assert datetime.fromisoformat(now["since"]) <= datetime.now(UTC)
    assert client.get("/statistics", params={"shift": "2001-01-01T12:00"}).json()["yield"] is None
    whole = client.get("/statistics", params={"since": "2001-01-01T12:00", "job": 1}).json()
    assert whole["counts"] == {"pass": 1, "fail": 1, "uninspected": 1}


def test_a_waiting_screen_is_woken_by_the_next_piece_whatever_its_name(client, monkeypatch):
    monkeypatch.setattr(live, "LONGEST_WAIT", 60)  # beyond the client's patience
    seen = client.get("/live").json()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(client.get, "/live", params={"after": seen["version"]})
        client.station.inspect(png(GOOD), "caf\udce9.png")
    assert answer.result().json()["version"] != seen["version"]
    assert client.get("/live").json()["piece"]["image"].startswith("caf")
