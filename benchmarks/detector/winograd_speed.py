"""Time the default model's training steps with Winograd's convolutions and without, in float32.

    python -m benchmarks.detector.winograd_speed [--rounds 4]

To see a CPU that has AVX2 alone, set ONEDNN_MAX_CPU_ISA=AVX2, ATEN_CPU_CAPABILITY=avx2 and
MKL_ENABLE_INSTRUCTIONS=AVX2.
"""

import time
from contextlib import nullcontext

import torch

from benchmarks.common.markdown import header, row
from benchmarks.common.script import parser_for
from partsight.models import build_model
from partsight.models.network import Targets
from partsight.training.engine.hardware import keeping_freed_memory
from partsight.training.engine.winograd import FastConvolutions

BATCHES = (12, 128), (3, 256), (6, 320)  # crops and their side


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rounds", type=int, default=4)
    rounds = parser.parse_args().rounds
    network = build_model("default", 3, pretrained=False).to(memory_format=torch.channels_last).train()
    header("Batch", "Direct, ms", "Winograd, ms")
    for count, side in BATCHES:
        images = torch.randint(256, (count, side, side, 3), dtype=torch.uint8)
        targets = Targets(torch.tensor([20.0, 20, 60, 60]).repeat(count, 1, 1), torch.zeros(count, 1).long())
        times = {nullcontext: [], FastConvolutions: []}
        for _ in range(1 + rounds):
            for convolutions, taken in times.items():
                began = time.perf_counter()
                with convolutions():
                    loss = sum(network.loss(images, targets).values())
                loss.backward()
                taken.append(time.perf_counter() - began)
        row(f"{count} of {side} px", *(round(1000 * min(taken)) for taken in times.values()))


if __name__ == "__main__":
    with keeping_freed_memory():
        main()
