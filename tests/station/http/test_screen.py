"""The operator's screen, in a real browser."""

import errno
import os

import pytest
from playwright.sync_api import expect

from partsight.station.http import live
from partsight.station.station import Health
from tests.inspection.pieces import BLACK, GOOD, STRAY_BOLT
from tests.runtime.fake_model import write_fake_model, write_version_2
from tests.station.http.clients import TOKEN, send
from tests.station.lines import png, until

expect.set_options(timeout=20_000)


def drop(page, files):
    page.evaluate(
        """(files) => {
            const dataTransfer = new DataTransfer();
            for (const [name, data] of files) dataTransfer.items.add(new File([new Uint8Array(data)], name));
            document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [(name, list(content)) for name, content in files.items()],
    )


def says(page, word):
    expect(page.locator("#verdict")).to_have_text(word)


@pytest.fixture
def client(serve, page):
    """Of a station whose screen shows a pass."""
    client = serve(two_jobs=True)
    page.goto(str(client.base_url))
    says(page, "READY")
    send(client, GOOD)
    says(page, "PASS")
    yield client
    assert page.faults == []


def test_any_sources_piece_appears_with_names_as_text_and_nothing_from_outside(serve, workplace, page):
    label, name = "<script>alert(1)</script>", "<img src=x onerror=alert(2)>=1+1.png"
    write_fake_model(workplace / "odd", classes=("nut", label))
    (workplace / "odd.toml").write_text(f'[[rule]]\nlabel = "{label}"\nmax = 0')
    client = serve("odd", "odd.toml")
    page.goto(str(client.base_url))

    send(client, STRAY_BOLT, name)
    says(page, "FAIL")
    expect(page.locator("#piece")).to_have_text(name)
    expect(page.locator("#reasons")).to_contain_text(label)
    expect(page.locator("#picture")).to_have_js_property("naturalWidth", 160)
    page.click("nav >> text=Trends")
    expect(page.locator("#causes bdi")).to_contain_text(label)
    page.click("nav >> text=History")
    page.click("#results button")
    expect(page.locator("#details-name")).to_have_text(name)
    page.keyboard.press("Escape")
    page.click("text=HTTP interface")
    expect(page.locator("h2").first).to_have_text("POST /detect")
    assert page.faults == []
    assert all(url.removeprefix("blob:").startswith(str(client.base_url)) for url in page.requests)


def test_a_pass_goes_with_the_server_and_does_not_come_back_with_it(serve, client, page):
    client.stop()
    says(page, "NO CONNECTION")
    expect(page.locator("#picture")).to_be_hidden()
    serve(two_jobs=True, port=client.base_url.port)
    says(page, "READY")
    expect(page.locator("#recent li")).to_have_count(1)


def test_a_pass_goes_when_the_server_hangs(client, page):
    held = []
    page.route("**/live*", lambda route: held.append(route))
    says(page, "NO CONNECTION")


def test_a_pass_goes_when_a_verdict_cannot_be_recorded(serve, page, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    client = serve()
    page.goto(str(client.base_url))
    send(client, GOOD)
    says(page, "PASS")
    monkeypatch.setattr(os, "fsync", full)
    send(client, GOOD)
    says(page, "STATION FAULT")
    expect(page.locator("#reasons")).to_contain_text("No space")


def test_a_pass_goes_while_the_next_piece_is_in_work_and_when_it_is_old(client, page, monkeypatch):
    monkeypatch.setattr(client.station, "health", lambda: Health((), (), True))
    says(page, "INSPECTING")
    monkeypatch.setattr(live, "_age", lambda time: 200)
    monkeypatch.setattr(client.station, "health", lambda: Health((), (), False))
    says(page, "WAITING")
    expect(page.locator("#age")).to_have_text("3 min ago")


def test_a_picture_that_comes_after_the_next_verdict_says_whose_it_is(client, page):
    expect(page.locator("#picture")).to_be_visible()
    held = []
    page.route("**/picture?*", lambda route: held.append(route))
    for name in "second.png", "third.png":
        send(client, STRAY_BOLT, name)
        expect(page.locator("#piece")).to_have_text(name)
    until(lambda: page.title() and held)  # a call to the page lets its requests through to us
    held[0].continue_()
    expect(page.locator("#live-viewer figcaption")).to_have_text("An earlier piece: second.png")


def test_each_dropped_file_can_be_seen_and_a_refused_one_is_no_pass(client, page):
    drop(
        page,
        {"bolt.png": png(STRAY_BOLT), "dark.png": png(BLACK), "good.png": png(GOOD), "big": b"0" * 10_001},
    )
    expect(page.locator("#upload-list .tag")).to_have_text(["Fail", "Uninspected", "Pass", "Uninspected"])
    says(page, "UNINSPECTED")
    expect(page.locator("#reasons")).to_contain_text("over the limit")
    page.click("#upload-list >> text=bolt.png")
    expect(page.locator("#details-reasons")).to_contain_text("bolt")
    expect(page.locator("#facts dt:text-is('two nuts on the flange') + dd")).to_have_text("2")
    expect(page.locator("#details-picture")).to_have_js_property("naturalWidth", 160)
    send(client, STRAY_BOLT)
    says(page, "FAIL")


def test_details_show_values_and_notes_as_text(serve, page):
    client = serve()
    piece = send(client, GOOD)
    more = {"image": "noted", "values": {"<b>bore</b>": [9.5, 10], "pitch": None}, "notes": ["<i>New</i>"]}
    client.station.history.add(piece | more)
    page.goto(str(client.base_url))
    page.click("#recent >> text=noted")
    expect(page.locator("#facts")).to_contain_text("<b>bore</b>9.5, 10pitchnoneNote<i>New</i>")


def test_without_rules_a_dropped_file_gets_boxes_and_no_verdict(serve, page, workplace):
    write_version_2(workplace / "m")
    page.goto(str(serve(rules=None).base_url))
    says(page, "READY")
    page.set_input_files("#file", {"name": "good.png", "mimeType": "image/png", "buffer": png(GOOD)})
    says(page, "3 OBJECTS")
    expect(page.locator("#picture")).to_have_js_property("naturalWidth", 160)


def test_the_picture_zooms_and_a_slip_of_the_mouse_changes_nothing(client, page):
    picture = page.locator("#picture")
    expect(picture).to_be_visible()
    page.on("filechooser", lambda chooser: page.faults.append("a file was asked for"))
    width = picture.bounding_box()["width"]
    page.drag_and_drop("#picture", "#banner")
    picture.dblclick()
    page.click("#live-viewer [aria-label='Zoom in']")
    assert picture.bounding_box()["width"] == pytest.approx(1.6 * width)
    page.keyboard.press("0")
    assert picture.bounding_box()["width"] == pytest.approx(width)

    for button, job in ("Cancel", 1), ("Change job", 2):
        page.click("#job")
        page.check("#choices >> text=bolted")
        page.click(f"#confirm >> text={button}")
        expect(page.locator("#job")).to_contain_text(f"Job {job}")
    assert len(client.get("/pieces").json()) == 1


def test_a_piece_is_found_opened_and_marked_by_keyboard(client, page):
    send(client, STRAY_BOLT, "SN-2")
    send(client, STRAY_BOLT, "SN-3")
    page.press("nav >> text=History", "Enter")
    page.fill("#search [name=name]", "sn-")
    expect(page.locator("#results .name")).to_have_text(["SN-3", "SN-2"])
    page.press("#results button", "Enter")
    page.keyboard.press("ArrowRight")
    page.press("#marks [value=good]", "Space")
    expect(page.locator("#results .mark")).to_have_text(["", "Was good"])
    assert [piece["image"] for piece in client.get("/pieces?mark=good").json()] == ["SN-2"]
    page.keyboard.press("Space")
    expect(page.locator("#results .mark")).to_have_text(["", ""])


@pytest.mark.parametrize("size", [(1920, 1080), (820, 1180), (360, 740)])
def test_a_long_name_is_whole_and_no_view_scrolls_sideways(client, page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    send(client, BLACK, "W" * 200)
    says(page, "UNINSPECTED")
    banner, name = (page.locator(part).bounding_box() for part in ("#banner", "#piece"))
    assert name["x"] + name["width"] <= size[0]
    assert name["y"] + name["height"] <= banner["y"] + banner["height"]
    for view, part in ("Live", "#recent li"), ("History", "#results li"), ("Trends", "#yield-chart .dots"):
        page.click(f"nav >> text={view}")
        expect(page.locator(part).first).to_be_attached()
        assert page.evaluate("document.documentElement.scrollWidth") <= size[0]


def test_signing_in_tells_a_wrong_token_and_a_changed_one_and_there_is_a_way_out(serve, page):
    def sign_in(token):
        page.fill("#token", token)
        page.keyboard.press("Enter")

    client = serve(token=TOKEN)
    client.station.inspect(png(GOOD), "secret.png")
    page.goto(str(client.base_url))
    for wrong in "wrong", "螺":
        sign_in(wrong)
        expect(page.locator("#login-error")).to_contain_text("not this station's token")
    sign_in(TOKEN)
    says(page, "PASS")

    client.stop()
    serve(token=TOKEN[::-1], port=client.base_url.port)
    says(page, "SIGNED OUT")
    expect(page.locator("#reasons")).to_contain_text("token has changed")
    assert "secret" not in page.inner_text("body")
    sign_in(TOKEN[::-1])
    says(page, "READY")
    page.click("#sign-out")
    page.click("#agree")
    says(page, "SIGNED OUT")
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0
