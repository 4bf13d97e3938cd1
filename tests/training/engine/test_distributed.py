"""Two processes under torchrun, on loopback."""

import json
import os
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

import partsight
from tests.training.shapes import draw_shapes

TRAIN_AND_TELL = """
import json, os, sys
from safetensors.torch import save_file
from partsight.cli.app import main
from partsight.training.engine import prefetch
from partsight.training import fitting, run
from partsight.training.export import package

rank, fit, load, names = os.environ["RANK"], fitting.Run.fit, prefetch.Loader.load, []

def telling_load(self, *at):
    seed, batches = load(self, *at)
    names.extend(batches[0].names)
    return seed, batches

def telling_fit(self, *arguments):
    finished = fit(self, *arguments)
    save_file({key: value.contiguous() for key, value in self.trainer.state().items()}, f"state-{rank}")
    json.dump(names, open(f"names-{rank}", "w"))
    return finished

def differing_prepare(*arguments, prepare=run.prepare):
    start = prepare(*arguments)
    start.network.backbone.normalise.mean += int(rank)
    return start

run.prepare = differing_prepare
fitting.Run.fit, prefetch.Loader.load = telling_fit, telling_load
fitting.LEAST_TRAINING_SHARE, fitting.DEFAULT_MINUTES = 1, 0.02  # the clock alone decides, after preparing
if rank != "0":
    package.write_model = fitting.write_checkpoint = None
main()
"""


@pytest.mark.skipif(not torch.distributed.is_gloo_available(), reason="torch was built without gloo")
def test_two_processes_follow_one_clock_to_identical_weights_and_one_writes(shapes, tiny_flags, tmp_path):
    draw_shapes(tmp_path / "good", 4, seed=3, objects=0)
    (tmp_path / "tell.py").write_text(TRAIN_AND_TELL)
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--standalone"]
    command = [
        *launch,
        "--local-addr",
        "127.0.0.1",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "tell.py",
        "train",
        shapes,
    ]
    environment = os.environ | {
        "CUDA_VISIBLE_DEVICES": "",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    ran = subprocess.run(
        [*command, "--out", "m", *tiny_flags[:4], "--batch", "4", "--good", "good"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert ran.returncode == 0, ran.stderr
    own_crops = {f"current/{name}" for name in ("pixels", "boxes", "labels", "hardness", "weight")}
    first, second = (load_file(tmp_path / f"state-{rank}") for rank in range(2))
    assert first["steps"] > 1
    assert first.keys() == second.keys()
    assert {key for key in first if not first[key].equal(second[key])} <= own_crops
    assert len({(tmp_path / f"names-{rank}").read_text() for rank in range(2)}) == 2
    assert (ran.stderr.count("in each of 2 processes"), ran.stdout.count("The model is in")) == (1, 1)
    assert partsight.load(tmp_path / "m").card.training["steps"] == first["steps"]
    assert len(json.loads((tmp_path / "names-1").read_text())) == first["steps"]  # one square in each
