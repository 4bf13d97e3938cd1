"""A real server on loopback, with real clients and a real browser."""

import csv
import errno
import json
import os
import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import cv2
import httpx
import pytest
import uvicorn
from playwright.sync_api import expect

import partsight
from partsight.outputs.result_files import recording
from partsight.station.http import uploads
from partsight.station.http.server import create_app
from partsight.station.station import Station
from tests.inspection.pieces import BLACK, GOOD, STRAY_BOLT
from tests.runtime.fake_model import write_fake_model

TOKEN = "0123456789abcdef"


def png(rgb):
    return cv2.imencode(".png", rgb[..., ::-1])[1].tobytes()


@pytest.fixture
def serve(workplace):
    with ExitStack() as stack:

        def start(model="m", rules="rules.toml", token=None, queue=32):
            inspector = partsight.load_inspector(model, rules) if rules else None
            log = stack.enter_context(recording(workplace / "log.jsonl", "log"))
            station = Station(partsight.load(model), inspector, log)
            app = create_app(station, token=token, most_bytes=10_000, queue=queue)
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            client = stack.enter_context(httpx.Client(base_url=address, trust_env=False, timeout=30))
            client.station, client.server = station, server
            return client

        yield start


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
    assert set(client.get("/openapi.json").json()["paths"]) == {"/detect", "/inspect", "/recent", "/health"}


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
    assert client.get("/recent").json()["counts"]["pass"] == 0


@pytest.mark.parametrize(
    ("path", "request_", "status"),
    [
        ("/detect", {"content": b""}, 422),
        ("/detect", {"json": {"path": "good.png"}}, 422),
        ("/detect?name=good.png", {}, 422),
        ("/detect", {"files": {"file": ("good.png", b"")}}, 422),
        ("/detect?picture=perhaps", {"content": png(GOOD)}, 422),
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
    client.station.log = lambda record: (entered.set(), go_on.wait(20))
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


def test_with_a_token_nothing_of_the_pieces_is_served_without_it(serve):
    client = serve(token=TOKEN)
    for header, status in (b"", 401), (b"Bearer wr\xf6ng", 401), (f"Bearer {TOKEN}", 200):
        headers = {"Authorization": header}
        answers = [client.post(path, content=png(GOOD), headers=headers) for path in ("/detect", "/inspect")]
        assert [each.status_code for each in (*answers, client.get("/recent", headers=headers))] == [
            status
        ] * 3


def test_without_rules_there_is_no_verdict(serve):
    assert serve(rules=None).post("/inspect", content=png(GOOD)).status_code == 409


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--host", "0.0.0.0"), "needs a token"),
        (("--host", ""), "needs a token"),
        (("--token", "short"), "16 or more"),
        (("--log", "log.jsonl"), "need --rules"),
        (("--rules", "rules.toml", "--port", 0, "--log", "m/model.json"), "left as it is"),
    ],
)
def test_the_command_refuses_to_start_unsafely(cli, workplace, monkeypatch, options, message):
    create = socket.create_server
    monkeypatch.setattr(socket, "create_server", lambda address, family: create(("127.0.0.1", 0)))
    monkeypatch.setattr(uvicorn, "Server", None)
    ran = cli("serve", "m", *options)
    assert (ran.status, message in ran.err) == (2, True)


def test_the_command_listens_on_loopback_and_a_kill_loses_no_answered_verdict(workplace):
    command = [
        sys.executable,
        "-m",
        "partsight",
        "serve",
        "m",
        "--rules",
        "rules.toml",
        "--port",
        "0",
        "--log",
        "log.csv",
    ]
    for _ in range(2):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                address = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
                httpx.post(
                    f"{address}/inspect",
                    params={"name": "=1+1"},
                    content=png(GOOD),
                    trust_env=False,
                    timeout=30,
                )
            finally:
                server.kill()
    with (workplace / "log.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [(row["image"], row["verdict"]) for row in csv.DictReader(file)] == [("'=1+1", "pass")] * 2


def drop(page, name, content):
    page.evaluate(
        """([name, bytes]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
            document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [name, list(content)],
    )


def test_the_operator_sees_each_verdict_with_names_as_text_and_never_a_stale_pass(serve, workplace, page):
    label, name = "<script>alert(1)</script>", "<img src=x onerror=alert(2)>.png"
    write_fake_model(workplace / "odd", classes=("nut", label))
    (workplace / "odd.toml").write_text(f'[[rule]]\nlabel = "{label}"\nmax = 0')
    client = serve("odd", "odd.toml")
    page.goto(str(client.base_url))

    drop(page, name, png(STRAY_BOLT))
    expect(page.locator("#verdict")).to_have_text("FAIL")
    expect(page.locator("#reasons")).to_have_text(f"Found 1 {label}; expected none.")
    expect(page.locator("#picture")).to_have_js_property("naturalWidth", 160)
    drop(page, "black.png", png(BLACK))
    expect(page.locator("#verdict")).to_have_text("UNINSPECTED")
    page.set_input_files("#file", {"name": "good.png", "mimeType": "image/png", "buffer": png(GOOD)})
    expect(page.locator("#verdict")).to_have_text("PASS")
    expect(page.locator("#yield")).to_have_text("33.3%")
    expect(page.locator("#recent span")).to_have_text(["good.png", "black.png", name])

    page.route("**/inspect?*", lambda route: route.abort())
    drop(page, "next.png", png(GOOD))
    expect(page.locator("#verdict")).to_have_text("UNINSPECTED")
    expect(page.locator("#picture")).to_be_hidden()
    page.click("text=HTTP interface")
    expect(page.locator("h2").first).to_have_text("POST /detect")
    assert page.faults == []
    assert all(url.startswith((str(client.base_url), "data:")) for url in page.requests)


def test_the_page_asks_for_the_token(serve, page):
    page.goto(str(serve(token=TOKEN).base_url))
    page.fill("#token", TOKEN)
    page.click("button")
    expect(page.locator("#login")).to_be_hidden()
    drop(page, "good.png", png(GOOD))
    expect(page.locator("#verdict")).to_have_text("PASS")
