import os
import shutil
import sys
from dataclasses import dataclass

import pytest
from hypothesis import settings

import partsight
from partsight.cli.app import main
from tests.inspection.pieces import RULES
from tests.runtime.fake_model import write_fake_model
from tests.training.shapes import write_shapes

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@dataclass
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `partsight ARGUMENTS...` in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["partsight", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Ran(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """The working folder, with the fake model `m` and `rules.toml`."""
    monkeypatch.chdir(tmp_path)
    write_fake_model(tmp_path / "m")
    (tmp_path / "rules.toml").write_text(RULES)
    return tmp_path


@pytest.fixture(scope="session")
def random_weights(tmp_path_factory):
    """A weights file for a backbone, so that no test downloads one."""
    import timm
    import torch
    from safetensors.torch import save_file

    folder = tmp_path_factory.mktemp("weights")

    def write(backbone):
        path = folder / f"{backbone}.safetensors"
        if not path.exists():
            torch.manual_seed(0)
            save_file(timm.create_model(backbone).state_dict(), path)
        return path

    return write


@pytest.fixture(scope="session")
def learnt(tmp_path_factory, random_weights):
    """A model that really finds rings and blocks. Its training images are in `data`, beside it."""
    folder = tmp_path_factory.mktemp("learnt")
    data = write_shapes(folder / "data", 40)
    partsight.train(
        data, out=folder / "model", steps=140, batch=6, backbone_weights=random_weights("resnet18")
    )
    return folder / "model"


@pytest.fixture(scope="session")
def unseen(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("unseen") / "data", 10, seed=1)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("PARTSIGHT_NEEDS_BROWSER") else pytest.skip)("Chromium is not on PATH")
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def page(browser):
    """A browser's tab. Its `requests` are the addresses that it asked for, and `faults` what went wrong."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.requests, page.faults = [], []
    page.on("request", lambda request: page.requests.append(request.url))
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("dialog", lambda dialog: (page.faults.append(dialog.message), dialog.dismiss()))
    yield page
    page.close()
