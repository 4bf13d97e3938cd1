"""What earlier releases wrote must keep opening. The files in formats/ are never edited."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

import partsight
from partsight.boxes import iou
from partsight.data.reading import read_dataset
from partsight.models import build_model
from partsight.runtime.card import ModelCard
from partsight.training.engine.checkpoint import RunState
from partsight.training.listener import Listener
from partsight.training.plans import PLANS
from tests.training.shapes import write_shapes

RELEASED = sorted((Path(__file__).parent / "formats").glob("*.json"))
REPOSITORY = Path(__file__).parents[1]
RELEASES = {
    "0.1.0": "2212e03",
    "0.2.0": "a5677ac",
    "0.3.0": "ec4a837",
    "0.4.0": "d10dc12",
    "0.5.0": "b3af8fb",
}
STEPS, MIN_SCORE = 60, 0.01
# Run by a release's own code. Stopped early, it leaves both a model and a checkpoint.
TRAIN_AND_DETECT = """
import json, signal, sys
import partsight
from partsight.training.listener import Listener

class StopsEarly(Listener):
    def show(self, status):
        if status.step == options["steps"] - 1:
            signal.raise_signal(signal.SIGINT)

options = json.loads(sys.argv[1])
found = partsight.train(listener=StopsEarly(), **options).detect(sys.argv[2], min_score=float(sys.argv[3]))
print(json.dumps([partsight.__file__, found.boxes.tolist(), found.scores.tolist()]))
"""


def holds(read, written):
    """Whether all that was written was read. Fields that came later may be there too."""
    if not isinstance(written, dict):
        return read == written
    return all(key in read and holds(read[key], value) for key, value in written.items())


def test_every_model_has_a_record():
    assert {json.loads(path.read_bytes())["card"]["model"] for path in RELEASED} == set(PLANS)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_released_card_checkpoint_and_set_of_weights_still_fit(path):
    released = json.loads(path.read_bytes())
    card, state = ModelCard.model_validate(released["card"]), RunState.model_validate(released["checkpoint"])
    assert holds(card.model_dump(mode="json"), released["card"])
    assert holds(PLANS[state.model].model_validate(state.plan).stored(), state.plan)
    with torch.device("meta"):
        network = build_model(card.model, len(card.classes), pretrained=False, **card.architecture)
    # In order, because a checkpoint numbers the optimiser's state by it.
    shapes = [f"{name} {list(tensor.shape)}" for name, tensor in network.state_dict().items()]
    assert shapes == released["weights"]


@pytest.mark.skipif(not (REPOSITORY / ".git").exists(), reason="The releases are in the repository's history")
@pytest.mark.parametrize("release", RELEASES)
def test_a_model_written_by_a_release_finds_its_boxes_and_its_run_resumes(release, random_weights, tmp_path):
    archive, source = tmp_path / "release.zip", tmp_path / "src"
    subprocess.run(["git", "archive", "-o", archive, RELEASES[release], "src"], cwd=REPOSITORY, check=True)
    with zipfile.ZipFile(archive) as files:
        files.extractall(tmp_path)
    data = write_shapes(tmp_path / "data", 8, classes=("block",))
    sample = read_dataset(data).samples[0]
    paths = {"data": data, "out": tmp_path / "m", "backbone_weights": random_weights("resnet18")}
    options = {"steps": STEPS, "batch": 3} | {name: str(path) for name, path in paths.items()}
    command = [sys.executable, "-c", TRAIN_AND_DETECT, json.dumps(options), sample.path, str(MIN_SCORE)]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source)})
    program, boxes, scores = json.loads(printed)
    assert Path(program).is_relative_to(source)

    found = partsight.load(tmp_path / "m").detect(sample.path, min_score=MIN_SCORE)
    assert (iou(sample.boxes, found.boxes[:10]).max(axis=1) > 0.5).all()
    np.testing.assert_allclose(found.boxes, boxes, atol=0.01)
    np.testing.assert_allclose(found.scores, scores, atol=1e-4)

    steps = []
    listener = Listener()
    listener.show = lambda status: steps.append(status.step)
    assert partsight.train(resume=True, listener=listener, **options).card.training["finished"]
    assert steps == [STEPS]
