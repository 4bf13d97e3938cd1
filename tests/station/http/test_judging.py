"""Photographs sent to a real server."""

import errno
import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import partsight
from partsight.errors import PartsightError
from partsight.station.http import uploads
from partsight.station.http.access import require_token_for
from partsight.station.http.server import listen
from partsight.station.station import Health
from tests.inspection.pieces import GOOD, STRAY_BOLT
from tests.runtime.fake_model import write_version_2
from tests.station.http.clients import TOKEN, send
from tests.station.lines import png


def logged(workplace):
    records = [json.loads(line) for line in (workplace / "log.jsonl").read_text().splitlines()]
    for record in records:
        del record["logged_at"]
    return records


def test_a_body_and_a_form_give_what_the_library_gives(serve):
    client, wanted = serve(), partsight.load("m").detect(GOOD).to_records()
    assert client.post("/detect", content=png(GOOD)).json() == {
        "image": "upload",
        "width": 160,
        "height": 96,
        "detections": wanted,
    }
    from_form = client.post("/inspect", files={"any": ("a.png", png(GOOD))}).json()
    assert (from_form["image"], from_form["verdict"], from_form["detections"]) == ("a.png", "pass", wanted)
    assert client.get("/health").json() == {"status": "ok", "rules": True}


def test_each_request_may_name_its_job_and_the_others_get_the_current_one(serve):
    client = serve(two_jobs=True)
    verdicts = [send(client, STRAY_BOLT, **job)["verdict"] for job in ({"job": 2}, {}, {"job": "bolted"})]
    assert verdicts == ["pass", "fail", "pass"]
    assert client.put("/job", json={"job": 3}).status_code == 422
    assert client.put("/job", json={"job": 2}).json()["name"] == "bolted"
    assert send(client, STRAY_BOLT)["job"] == 2


def test_a_connection_sends_without_delay():
    with listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        connection, _ = listener.accept()
        with connection:
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_many_clients_each_get_their_own_answer_and_every_verdict_is_logged(serve, workplace):
    client, kinds = serve(), {"pass": png(GOOD), "fail": png(STRAY_BOLT), "uninspected": png(GOOD)[:-30]}
    asked = [(f"{kind}-{number}", kind) for number in range(12) for kind in kinds]
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(
                lambda each: client.post(f"/inspect?name={each[0]}", content=kinds[each[1]]).json(), asked
            )
        )
    assert [(each["image"], each["verdict"]) for each in answers] == asked
    assert sorted(map(str, logged(workplace))) == sorted(map(str, answers))
    tally = client.get("/recent").json()
    assert (tally["counts"], tally["yield"], len(tally["recent"])) == (
        dict.fromkeys(kinds, 12),
        pytest.approx(100 / 3),
        20,
    )


def test_a_log_that_is_rotated_goes_on_under_its_name_and_no_other_command_replaces_it(serve, workplace, cli):
    client = serve()
    (workplace / "log.jsonl").rename(workplace / "old.jsonl")
    answer = client.post("/inspect", content=png(GOOD)).json()
    (workplace / "a.png").write_bytes(png(GOOD))
    assert cli("inspect", "m", "a.png", "--rules", "rules.toml", "--json", "log.jsonl").status == 2
    assert logged(workplace) == [answer]


def test_a_verdict_that_cannot_be_logged_is_not_given(serve, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    client = serve()
    monkeypatch.setattr(os, "fsync", full)
    answer = client.post("/inspect", content=png(GOOD))
    assert (answer.status_code, list(answer.json())) == (500, ["error"])
    health = client.get("/health")
    assert (health.status_code, health.json()["status"]) == (503, "fault")
    assert "No space" in health.json()["problems"][0]
    assert client.get("/live").json()["piece"] is None


@pytest.mark.parametrize(
    ("path", "request_", "status"),
    [
        ("/detect", {"content": b""}, 422),
        ("/detect", {"json": {"path": "good.png"}}, 422),
        ("/detect?name=good.png", {}, 422),
        ("/detect", {"files": {"file": ("good.png", b"")}}, 422),
        ("/detect?picture=perhaps", {"content": png(GOOD)}, 422),
        ("/inspect?product=B", {"content": png(GOOD)}, 422),
        ("/inspect?job=2", {"content": png(GOOD)}, 422),
        ("/inspect?job=", {"content": png(GOOD)}, 422),
        ("/inspect?job=2&job=1", {"content": png(GOOD)}, 422),
        ("/inspect", {"files": {"file": png(GOOD)}, "data": {"job": "2"}}, 422),
        ("/inspect", {"files": {"file": (None, b"good.png")}}, 400),
        ("/inspect", {"files": [("file", png(GOOD)), ("file", png(STRAY_BOLT))]}, 400),
        (
            "/inspect",
            {"content": b"--x\r\nbroken", "headers": {"Content-Type": "multipart/form-data; boundary=x"}},
            400,
        ),
        ("/inspect", {"content": b"0" * 10_001}, 413),
        ("/inspect", {"content": [b"0" * 6000] * 2}, 413),
        ("/inspect", {"content": png(GOOD), "headers": {"Origin": "http://other.invalid"}}, 403),
        ("/inspect", {"content": png(GOOD), "headers": {"Host": "other.invalid"}}, 403),
    ],
)
def test_a_bad_request_gets_a_clean_refusal_and_no_named_file_is_opened(
    serve, workplace, path, request_, status
):
    (workplace / "good.png").write_bytes(png(GOOD))
    answer = serve().post(path, **request_)
    assert (answer.status_code, set(answer.json()) - {"image"}) == (status, {"error"})
    assert logged(workplace) == []


def test_a_full_queue_refuses_and_then_recovers(serve):
    client, entered, go_on = serve(queue=1), threading.Event(), threading.Event()
    inspect = client.station.inspect
    client.station.inspect = lambda *upload: (entered.set(), go_on.wait(20), inspect(*upload))[-1]
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(client.post, "/inspect", content=png(GOOD))
        assert entered.wait(20)
        second, health = client.post("/inspect", content=png(GOOD)), client.get("/health")
        go_on.set()
    assert [each.status_code for each in (first.result(), second, health)] == [200, 503, 200]
    assert client.post("/inspect", content=png(GOOD)).status_code == 200


def test_an_upload_that_stalls_gives_its_place_up(serve, monkeypatch):
    monkeypatch.setattr(uploads, "SECONDS", 0.2)
    client = serve(queue=1)
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=20) as stalled:
        stalled.sendall(b"POST /inspect HTTP/1.1\r\nHost: localhost\r\nContent-Length: 500\r\n\r\nhalf")
        assert stalled.recv(12) == b"HTTP/1.1 408"
    assert client.post("/inspect", content=png(GOOD)).status_code == 200


def test_without_the_token_no_route_gives_or_changes_anything(serve):
    client, right = serve(token=TOKEN), {"Authorization": f"Bearer {TOKEN}"}
    piece = client.post("/inspect", content=png(STRAY_BOLT), headers=right).json()["piece"]
    paths = client.get("/openapi.json").json()["paths"]
    routes = [
        (method, path.format(piece=piece)) for path in paths.keys() - {"/health"} for method in paths[path]
    ]
    assert len(routes) == 11
    for method, path in routes:
        body = {"json": {"job": 1} if path == "/job" else {"mark": "good"}} if method == "put" else {}
        body = {"content": png(GOOD)} if method == "post" else body
        for header in b"", b"Bearer wr\xf6ng":
            assert client.request(method, path, headers={"Authorization": header}, **body).status_code == 401
        answer = client.request(method, path, headers=right, **body)
        assert (answer.status_code, answer.headers["cache-control"]) == (200, "no-store"), answer.text
        assert client.request(method, f"{path}?product=B", headers=right, **body).status_code == 422


def test_a_strangers_body_is_refused_before_it_is_read(serve):
    headers = {"Content-Type": "application/json"}
    assert serve(token=TOKEN).put("/job", content=b"{", headers=headers).status_code == 401


def test_without_the_token_health_gives_no_reasons(serve, monkeypatch):
    client = serve(token=TOKEN)
    monkeypatch.setattr(client.station, "health", lambda: Health(("/secret is full",), (), False))
    assert client.get("/health").json() == {"status": "fault", "rules": True}


def test_without_rules_a_model_that_knows_its_roles_forbids_defects(serve):
    client = serve(rules=None)
    answers = [client.post("/inspect", content=png(rgb)).json() for rgb in (GOOD, STRAY_BOLT)]
    assert [(each["verdict"], each["cause"]) for each in answers] == [("pass", 0), ("fail", 9010)]


def test_without_rules_an_earlier_model_gives_no_verdict(serve, workplace):
    write_version_2(workplace / "m")
    assert serve(rules=None).post("/inspect", content=png(GOOD)).status_code == 409


@pytest.mark.parametrize(
    ("host", "token", "message"),
    [("0.0.0.0", None, "needs a token"), ("", None, "needs a token"), ("::1", "short", "16 or more")],
)
def test_other_machines_are_let_in_only_with_a_good_token(host, token, message):
    with pytest.raises(PartsightError, match=message):
        require_token_for(host, token)
