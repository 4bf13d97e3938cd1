"""What earlier releases wrote must keep opening. The files in formats/ are never edited."""

import json
from pathlib import Path

import pytest
import torch

from partsight.models import build_model
from partsight.runtime.card import ModelCard
from partsight.runtime.model_folder import CARD, write_model
from partsight.training.engine.checkpoint import RunState
from partsight.training.plans import PLANS

RELEASED = sorted((Path(__file__).parent / "formats").glob("*.json"))


def holds(read, written):
    """Whether all that was written was read. Fields that came later may be there too."""
    if not isinstance(written, dict):
        return read == written
    return all(key in read and holds(read[key], value) for key, value in written.items())


def test_every_model_has_a_record():
    assert {json.loads(path.read_bytes())["card"]["model"] for path in RELEASED} == set(PLANS)


def test_a_card_of_version_1_gains_no_field_when_it_is_written_back(tmp_path):
    released = json.loads((RELEASED[0].parent / "1-fast.json").read_bytes())["card"]
    write_model(tmp_path / "model", ModelCard.model_validate(released), {}, overwrite=False)
    written = json.loads((tmp_path / "model" / CARD).read_bytes())
    assert (written["format_version"], written.keys()) == (1, released.keys())


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_released_card_checkpoint_and_set_of_weights_still_fit(path):
    released = json.loads(path.read_bytes())
    card, state = ModelCard.model_validate(released["card"]), RunState.model_validate(released["checkpoint"])
    assert holds(card.model_dump(mode="json"), released["card"])
    assert holds(PLANS[state.model].model_validate(state.plan).model_dump(), state.plan)
    with torch.device("meta"):
        network = build_model(card.model, len(card.classes), pretrained=False, **card.architecture)
    # In order, because a checkpoint numbers the optimiser's state by it.
    shapes = [f"{name} {list(tensor.shape)}" for name, tensor in network.state_dict().items()]
    assert shapes == released["weights"]
