"""The README and the manual: their examples run or parse, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import typer

import partsight
from partsight.cli.app import app
from partsight.data.dataset import Dataset
from partsight.data.writing import write_dataset
from partsight.images import save_image
from partsight.inspection.rules_file import read_rules
from partsight.station.settings import read_settings
from tests.inspection.pieces import NUTS, RULES
from tests.runtime.fake_model import CELL, picture, write_fake_model
from tests.sources.cameras import write_video
from tests.training.shapes import sample

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PROGRAM = re.compile(r"(?:^|-m |\S*[/\\])partsight(?:\.exe)? (.*?)(?= +(?:&&|\||\d?>|#)|$)")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(language):
    return [
        pytest.param(body, id=f"{name_of(page)}:{number}")
        for page in PAGES
        for number, (kind, body) in enumerate(FENCE.findall(page.read_text("utf-8")), start=1)
        if kind == language
    ]


def prose(page):
    return re.sub(r"^ {4}.*$", "", FENCE.sub("", page.read_text("utf-8")), flags=re.MULTILINE)


def code_lines(page):
    text = page.read_text("utf-8").replace("\\\n", " ")
    fenced = [body for kind, body in FENCE.findall(text) if kind not in ("python", "text")]
    indented = re.findall(r"^ {4,}(.*)$", FENCE.sub("", text), re.MULTILINE)
    return [line.strip() for line in "\n".join(fenced + indented).splitlines()]


def code_spans(page):
    return [span.replace("\n", " ").replace("\\|", "|") for span in re.findall(r"`([^`]+)`", prose(page))]


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]+`", "", prose(page))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def complaint(arguments, *, whole):
    """What the real parser has against a command line. The brackets and dots of a synopsis are dropped."""
    words = [re.sub(r"^\[|\]?(\.\.\.)?$", "", word) for word in shlex.split(arguments)]
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        if not words or words[0] not in command.commands:
            return "no such command" if words or whole else None
        command = command.commands[words.pop(0)]
    if not whole:  # in a sentence, required arguments may be left out
        for parameter in command.params:
            parameter.required = False
    try:
        command.make_context("partsight", words)
    except Exception as error:  # Typer does not export its parser's errors
        return repr(error)
    return None


def complaints(lines, *, whole):
    found = [match[1] for line in lines for part in line.split(" && ") if (match := PROGRAM.search(part))]
    return {arguments: why for arguments in found if (why := complaint(arguments, whole=whole))}


each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


@each_page
def test_every_link_and_anchor_resolves(page):
    assert not [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]


def test_the_readme_lists_every_page():
    assert set(PAGES) - {path for path, _ in links(README)} == {README}


@each_page
def test_every_command_parses(page):
    assert not complaints(code_lines(page), whole=True) | complaints(code_spans(page), whole=False)
    text = page.read_text("utf-8")
    scripts = re.findall(r"\bbenchmarks/[\w/]+\.(?:py|sh)", text)
    scripts += [f"{name.replace('.', '/')}.py" for name in re.findall(r"-m (benchmarks[\w.]*)", text)]
    assert not [script for script in scripts if not (ROOT / script).exists()]


@pytest.mark.parametrize(
    "line",
    [
        "partsight look a.jpg",
        "partsight detect model/",
        "partsight history export history/ --xlsx a.xlsx",
        "pip install . && .venv/bin/partsight demo --minutes two",
        "torchrun -m partsight train photos/ --out a/ --out b/",
    ],
)
def test_a_wrong_command_would_be_noticed(line):
    assert complaints([line], whole=True)


@pytest.mark.parametrize("text", blocks("toml"))
def test_every_toml_example_is_read(text, tmp_path):
    path = tmp_path / "example.toml"
    if re.search(r"^(\[\[rule|\[\[ignore|anomalies)", text, re.MULTILINE):
        path.write_text(text)
        assert len(read_rules(path).rules) == text.count("[[rule]]")
    else:  # a station's, of which a page may show one section
        source = "" if "source =" in text else 'source = "camera/"\n'
        path.write_text(f'{source}{text}[[job]]\nnumber = 999\nmodel = "model/"\n')
        assert read_settings(path).job[-1].number == 999


def piece(seed, *, faulty):
    """Two nuts on a ground of its own, and a stray bolt if it is faulty. With its boxes and labels."""
    cells = NUTS | ({(6 + seed % 4, seed % 6): (0, 255)} if faulty else {})
    ground = cv2.resize(np.random.default_rng(seed).integers(0, 110, (24, 40, 3), np.uint8), (160, 96))
    boxes = [CELL * np.array([x, y, x + 1, y + 1]) for x, y in cells]
    return np.maximum(ground, picture(cells)), boxes, [0, 0, 1][: len(cells)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """All that an example may use."""
    folder, drawn = tmp_path_factory.mktemp("examples"), tmp_path_factory.mktemp("drawn")
    seeds = iter(range(1000))

    def write(into, faults):
        for faulty in faults:
            rgb, boxes, labels = piece(seed := next(seeds), faulty=faulty)
            save_image(path := into / f"p{seed}x.png", rgb)
            yield sample(boxes, labels, (160, 96), path)

    for name, faults in {"good": [False] * 12, "bad": [True] * 3, "new-photos": [False, True]}.items():
        list(write(folder / name, faults))
    for name, count in {"photos": 6, "test-photos": 2}.items():
        samples = tuple(write(drawn, [False, True] * count))
        write_dataset(Dataset(("nut", "bolt"), samples, "drawn"), folder / name, "yolo")
    save_image(folder / "a.jpg", piece(next(seeds), faulty=False)[0])
    write_video(folder / "line.mp4", [piece(next(seeds), faulty=False)[0] for _ in range(3)])
    write_fake_model(folder / "model")
    (folder / "rules.toml").write_text(RULES)
    return folder


@pytest.mark.parametrize("code", blocks("python"))
def test_every_python_example_runs(code, files, random_weights, tmp_path, monkeypatch):
    train = partsight.train

    def train_briefly(data=None, out=None, **options):
        if data:
            options |= {"steps": 1, "batch": 2}
        if "start_from" not in options:
            options["backbone_weights"] = random_weights("resnet18")
        return train(data, out, **options)

    monkeypatch.setattr(partsight, "train", train_briefly)
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    exec(compile(code, "example", "exec"), {"__name__": "__main__"})
