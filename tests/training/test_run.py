import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import partsight
from partsight.errors import ModelError, PartsightError, TrainingError
from partsight.evaluation.provenance import read_provenance
from partsight.models.anchor_free.network import AnchorFreeDetector
from partsight.models.layers.backbone import find_weights
from partsight.training import fitting, run
from partsight.training.batches import hard_negatives
from partsight.training.engine import checkpoint, hardware, loop, prefetch
from partsight.training.export import finalise
from partsight.training.listener import Listener
from tests.runtime.fake_model import write_fake_model
from tests.training.shapes import draw_shapes, write_shapes

STEPS = 6


class Witness(Listener):
    def __init__(self, at_step=None, action=None):
        self.heard, self.at_step, self.action = "", at_step, action

    def say(self, sentence):
        self.heard += sentence + "\n"

    def show(self, status):
        if status.step == self.at_step:
            self.action()


def ctrl_c_at(step):
    return Witness(step, lambda: signal.raise_signal(signal.SIGINT))


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


@pytest.fixture
def train(shapes, tiny, tmp_path):
    return lambda **options: partsight.train(
        **{"data": shapes, "out": tmp_path / "m", "steps": STEPS} | tiny | options
    )


@pytest.fixture(scope="module")
def unbroken(shapes, tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken") / "m"
    partsight.train(shapes, out, steps=STEPS, **tiny)
    return out


def test_steps_and_a_seed_repeat_exactly_whatever_the_loader_workers(train, unbroken, tmp_path, monkeypatch):
    workers = prefetch.spare_cores
    monkeypatch.setattr(prefetch, "spare_cores", lambda distributed: 0 if workers(distributed) else 3)
    train()
    train(out=tmp_path / "other", seed=1)
    for path in unbroken.iterdir():
        assert (tmp_path / "m" / path.name).read_bytes() == path.read_bytes()
    assert weights(tmp_path / "other") != weights(unbroken)


def test_a_run_killed_and_resumed_ends_with_the_same_weights(cli, shapes, tiny_flags, unbroken, tmp_path):
    arguments = ["train", str(shapes), "--out", str(tmp_path / "m"), "--steps", str(STEPS), *tiny_flags]
    dies_after_step_four = """
import os, signal
from partsight.cli.display import progress
from partsight.cli import app
from partsight.training.engine import loop
loop.CHECKPOINT_SECONDS = 0
kill = getattr(signal, "SIGKILL", signal.SIGTERM)
progress.TrainingDisplay.show = lambda self, status: status.step == 4 and os.kill(os.getpid(), kill)
app.main()
"""
    assert subprocess.run(
        [sys.executable, "-c", dies_after_step_four, *arguments], capture_output=True
    ).returncode
    assert [path.name for path in tmp_path.glob("m*")] == ["m.checkpoint"]

    refused = cli(*arguments)
    assert (refused.status, "--resume" in refused.err) == (2, True)
    resumed = cli(*arguments, "--resume")
    assert (resumed.status, "Resuming at step 3" in resumed.err) == (0, True)
    assert weights(tmp_path / "m") == weights(unbroken)
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def test_ctrl_c_leaves_a_usable_model_and_a_run_that_can_go_on(train, unbroken, tmp_path):
    usual = signal.getsignal(signal.SIGINT)
    train(listener=ctrl_c_at(2))
    early = partsight.load(tmp_path / "m")
    assert (early.card.training["steps"], early.card.training["finished"]) == (2, False)
    assert len(early.detect(np.zeros((50, 70, 3), np.uint8), min_score=0))
    assert signal.getsignal(signal.SIGINT) is usual
    resumed, whole = train(resume=True).card, partsight.load(unbroken).card
    assert weights(tmp_path / "m") == weights(unbroken)
    assert resumed.familiar == whole.familiar


def test_a_full_disk_keeps_the_last_checkpoint(train, unbroken, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", -1)
        with pytest.raises(TrainingError, match=r"No space left.*--resume"):
            train(listener=Witness(3, lambda: patch.setattr(os, "fsync", full)))
    assert [path.name for path in tmp_path.iterdir()] == ["m.checkpoint"]
    train(resume=True)
    assert weights(tmp_path / "m") == weights(unbroken)


def test_a_checkpoint_of_another_run_or_a_damaged_or_newer_one_is_refused(train, tmp_path, monkeypatch):
    train(listener=ctrl_c_at(1))
    with pytest.raises(TrainingError, match="differs in: --steps"):
        train(resume=True, steps=STEPS + 1)
    with pytest.raises(TrainingError, match="differs in: --skip-bad, --augment"):
        train(resume=True, augment=False, skip_bad=True)
    with pytest.raises(TrainingError, match="training images or labels"):
        train(resume=True, data=write_shapes(tmp_path / "other", seed=5))
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "FORMAT_VERSION", 0)
        with pytest.raises(ModelError, match=r"m\.checkpoint has format version 3"):
            train(resume=True)
    path = tmp_path / "m.checkpoint"
    whole = path.read_bytes()
    for damaged in (whole[:-1] + bytes([whole[-1] ^ 1]), whole[: len(whole) // 2], b""):
        path.write_bytes(damaged)
        with pytest.raises(ModelError, match=r"m\.checkpoint is damaged"):
            train(resume=True)


def test_a_released_checkpoint_whose_images_were_split_otherwise_resumes_and_says_so(train, tmp_path):
    train(listener=ctrl_c_at(5))
    state, tensors = checkpoint.read_checkpoint(tmp_path / "m.checkpoint")
    state.limits, state.request["validation images or labels"] = [], "another split"
    checkpoint.write_checkpoint(tmp_path / "m.checkpoint", state, tensors)
    with pytest.raises(TrainingError, match="differs in: --seed"):
        train(resume=True, seed=1)
    card = train(resume=True).card
    assert (card.training["finished"], card.validation["independent"]) == (True, False)


def test_a_loss_that_is_not_finite_names_the_images_and_keeps_the_last_good_weights(
    train, tmp_path, monkeypatch
):
    train(out=tmp_path / "good", listener=ctrl_c_at(3))
    forward = AnchorFreeDetector.forward

    def poison():
        monkeypatch.setattr(
            AnchorFreeDetector,
            "forward",
            lambda self, images: forward(self, images * torch.nan if self.training else images),
        )

    with pytest.raises(TrainingError, match=r"not finite at step 4, on these images: piece-\S+png"):
        train(listener=Witness(3, poison))
    assert weights(tmp_path / "m") == weights(tmp_path / "good")


def test_an_export_that_differs_from_torch_is_never_delivered(train, tmp_path, monkeypatch):
    open_graph = finalise.open_graph

    def with_swapped_axes(content):
        graph = open_graph(content)
        return lambda frame: (graph(frame)[0][:, [1, 0, 3, 2]], graph(frame)[1])

    monkeypatch.setattr(finalise, "open_graph", with_swapped_axes)
    with pytest.raises(TrainingError, match="does not find what the network finds"):
        train(steps=1)
    assert not (tmp_path / "m").exists()


def test_a_model_is_replaced_only_when_asked(train, tmp_path):
    write_fake_model(tmp_path / "m")
    for options in ({}, {"resume": True}):
        with pytest.raises(ModelError, match="--overwrite"):
            train(**options)
    assert (
        train(steps=1, overwrite=True).classes == partsight.load(tmp_path / "m").classes == ("ring", "block")
    )


def test_a_run_stopped_early_never_replaces_a_finished_model(train, unbroken, tmp_path):
    write_fake_model(tmp_path / "m")
    with pytest.raises(TrainingError, match="finished model there is kept"):
        train(overwrite=True, listener=ctrl_c_at(2))
    assert partsight.load(tmp_path / "m").classes == ("nut", "bolt")
    train(overwrite=True, resume=True)
    assert weights(tmp_path / "m") == weights(unbroken)


def test_a_second_run_into_one_folder_is_refused_and_costs_the_first_nothing(train, unbroken, tmp_path):
    def second():
        for options in ({}, {"resume": True}, {"overwrite": True}):
            with pytest.raises(TrainingError, match="Another run is training into"):
                train(**options)

    train(listener=Witness(2, second))
    assert weights(tmp_path / "m") == weights(unbroken)


def test_a_resumed_run_reads_the_images_that_the_clock_allowed_the_first(train, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(run, "reading_seconds", lambda options: 1e-9)
        stopped = train(listener=ctrl_c_at(2)).card
    resumed = train(resume=True).card
    assert resumed.training["images"] == stopped.training["images"] < 10


def test_a_gpu_that_torch_has_no_kernels_for_leaves_the_work_to_the_cpu(monkeypatch):
    def too_old(*size, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", too_old)
    device, remark = hardware.choose_device(None)
    assert (device.type, "no kernel image" in remark) == ("cpu", True)
    assert hardware.choose_device("cpu") == (device, None)


@pytest.mark.parametrize("stopped", [False, True])
def test_a_model_that_has_learnt_nothing_says_so_of_every_class_however_short_the_time(
    train, tmp_path, monkeypatch, stopped
):
    monkeypatch.setattr(fitting, "LEAST_FINAL_SECONDS", 0)
    monkeypatch.setattr(fitting, "INTERRUPTED_SECONDS", 0)
    options = {"listener": ctrl_c_at(1)} if stopped else {"minutes": 1e-9}
    card = train(val=write_shapes(tmp_path / "val", seed=2), **options).card
    assert card.validation["images"] < 16
    for row in card.validation["classes"]:
        assert row["objects"] >= finalise.LEAST_OBJECTS
        assert row["hits"] < row["objects"] / 4


def test_weights_are_found_by_their_contents_in_a_folder_or_among_several(random_weights, tmp_path):
    wanted, other = (
        shutil.copy(random_weights(name), tmp_path / f"{n}.safetensors")
        for n, name in enumerate(("test_resnet", "test_byobnet"))
    )
    assert find_weights("test_resnet", [tmp_path]) == find_weights("test_resnet", [other, wanted]) == wanted
    with pytest.raises(ModelError, match="fits resnet18"):
        find_weights("resnet18", [tmp_path])


def test_the_working_folder_is_refused_before_training(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PartsightError, match="working folder"):
        train(out=".")


def test_training_on_never_validates_on_what_the_earlier_model_learnt(shapes, unbroken, tmp_path):
    more = write_shapes(tmp_path / "more", seed=7)
    later = partsight.train([shapes, more], tmp_path / "m", steps=1, batch=2, seed=3, start_from=unbroken)
    before, after = read_provenance(unbroken), read_provenance(tmp_path / "m")
    assert set(before.validated_on) < set(after.validated_on)
    assert later.card.validation["images"] == len(after.validated_on) == 8
    assert later.card.validation["independent"]


def test_nothing_is_written_into_the_data_set(train, shapes):
    with pytest.raises(PartsightError, match="is an input and is never written to"):
        train(out=shapes / "model")


def test_a_budget_too_short_for_anything_still_gives_a_model_and_says_that_it_is_weak(
    cli, shapes, tiny_flags, tmp_path
):
    ran = cli("train", shapes, "--out", tmp_path / "m", "--minutes", 0.001, *tiny_flags)
    assert ran.status == 0
    assert "Images are scaled by" in ran.err
    assert "has not been shown to work" in ran.out
    assert partsight.load(tmp_path / "m").card.training["steps"] == 1


def test_good_parts_are_trained_on(train, unbroken, tmp_path):
    draw_shapes(tmp_path / "good", 8, seed=3, objects=0)
    with_good, without = train(steps=1, good=tmp_path / "good").card, partsight.load(unbroken).card
    assert with_good.training["images"] > without.training["images"]
    assert with_good.training["images"] + with_good.validation["images"] == 16 + 8


def test_a_run_that_mines_hard_negatives_resumes_exactly(train, tmp_path, monkeypatch):
    draw_shapes(tmp_path / "good", 8, seed=3, objects=0)
    monkeypatch.setattr(hard_negatives, "LEAST_SCORE", 0)
    options = {"good": tmp_path / "good", "batch": 8}
    train(out=tmp_path / "whole", **options)
    train(listener=ctrl_c_at(4), **options)
    assert load_file(tmp_path / "m.checkpoint")["current/hardness"].count_nonzero() >= 8  # enough to use one
    train(resume=True, **options)
    assert weights(tmp_path / "m") == weights(tmp_path / "whole")


def test_bit_depth_and_ace_are_stored_with_the_model(train, shapes, tmp_path):
    data = Path(shutil.copytree(shapes, tmp_path / "deep"))
    for path in data.rglob("*.png"):
        cv2.imwrite(str(path), cv2.imread(str(path)).astype(np.uint16) * 16)
    train(data=data, steps=1, ace=True, size=96)
    partsight.train(shapes, tmp_path / "later", steps=1, batch=2, start_from=tmp_path / "m")
    for model in ("m", "later"):
        stored = json.loads((tmp_path / model / "model.json").read_bytes())["preprocessing"]
        assert (stored["bit_depth"], stored["ace_slope"], stored["short_side"]) == (12, 5, 96)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minutes": float("nan")}, "--minutes must be a number above 0"),
        ({"steps": 0}, "--steps must be"),
        ({"seed": -1}, "--seed must be"),
        ({"model": "yolo"}, "Choose from: default, fast, ssd300"),
        ({"alternating": True}, "default does not take --alternating"),
        ({"start_from": "earlier"}, "--from brings its own network"),
        ({"backbone": "resnet81"}, "no backbone named 'resnet81'"),
        ({"backbone": "resnet18"}, "cannot be read as weights for resnet18"),
        ({"backbone_weights": "missing.safetensors"}, "missing.safetensors does not exist"),
        ({"size": 50_000}, "past the limit"),
        ({"device": "gpu"}, "--device takes cpu"),
        ({"device": "cuda:99"}, "torch cannot use --device cuda:99"),
        ({"data": None}, "no use for --batch"),
        ({"data": None, "batch": None}, "nothing to train on"),
        ({"tile": 300}, "default does not take --tile"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(train, tmp_path, options, message):
    with pytest.raises(PartsightError, match=message):
        train(**options)
    assert not list(tmp_path.iterdir())


def test_a_failed_download_says_what_to_do(shapes, tmp_path):
    environment = os.environ | {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path),
        "HF_HUB_CACHE": str(tmp_path),
    }
    command = [sys.executable, "-m", "partsight", "train", shapes, "--out", tmp_path / "m"]
    ran = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert ran.returncode == 2
    assert "huggingface.co/timm/resnet18.tv_in1k" in ran.stderr
    assert "--backbone-weights" in ran.stderr
    assert "Traceback" not in ran.stderr


@pytest.mark.parametrize(
    "options",
    [
        {"model": "fpef-ssd300", "upsample": "learned", "batch": 2, "tile": 200},
        {
            "model": "ace-faster-rcnn",
            "size": 144,
            "anchor_scales": "auto",
            "alternating": True,
            "batch": None,
        },
    ],
    ids=lambda options: options["model"],
)
def test_the_papers_models_resume_exactly_too(train, random_weights, tmp_path, options):
    options = options | {"backbone": "resnet18", "backbone_weights": random_weights("resnet18")}
    train(out=tmp_path / "whole", **options)
    # Half-way through alternating training, the proposal network that is kept has learnt nothing yet.
    with pytest.raises(TrainingError, match="--resume") if options.get("alternating") else nullcontext():
        train(listener=ctrl_c_at(3), **options)
    train(resume=True, **options)
    assert weights(tmp_path / "m") == weights(tmp_path / "whole")


def test_the_demo_draws_trains_evaluates_and_says_that_it_is_synthetic(
    cli, random_weights, tmp_path, monkeypatch
):
    from partsight.data import synthetic

    draw = synthetic.draw_workpiece_set
    monkeypatch.setattr(synthetic, "draw_workpiece_set", lambda out, seed: draw(out, count=10, seed=seed))
    monkeypatch.setattr("partsight.cli.demo.GOOD", 10)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "partsight-demo").mkdir()
    ran = cli("demo", "--minutes", 0.001, "--backbone-weights", random_weights("resnet18"))
    assert ran.status == 0
    assert "synthetic plates" in ran.out
    assert "VOC mAP" in ran.out
    assert "rivet" in partsight.load("partsight-demo-2/model").classes
    assert list(Path("partsight-demo-2/pictures").glob("synthetic*.jpg"))
    assert "Rust was never labelled" in ran.out
    assert len(list(Path("partsight-demo-2/pictures").glob("rusty*.jpg"))) == 4
