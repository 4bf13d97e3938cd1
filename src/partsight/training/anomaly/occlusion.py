"""Teaching a small head to know a cover, from training pictures with cards and cloths drawn on them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from partsight.models.anomaly.network import Occlusion

STEPS_PER_PICTURE, BATCH, HIDDEN = 3, 256, 64
COVERS_PER_PICTURE = 5
CELLS_PER_COVER = 48  # so that large covers do not outweigh small ones
LEAST_CHANGE = 12  # grey levels; a cover that looks like what it hides cannot be known
LEAST_LIMIT = 3.5  # in log-odds
ROOM = 1.1  # over what nearly all held-out pictures stay under


def fit_occlusion(
    describe: Callable[[np.ndarray], Tensor],
    pictures: Sequence[np.ndarray],
    plain: Tensor,
    held_out: Tensor,
    covers: int,
) -> Occlusion:
    """`plain` has the features of the `pictures`, and `held_out` those of others, which set the limit."""
    rng = np.random.default_rng(0)
    covered, clear = [], [plain.flatten(0, 2)]
    for index in rng.integers(len(pictures), size=min(covers, COVERS_PER_PICTURE * len(pictures))):
        picture, mask = draw_cover(pictures[index], rng)
        features = describe(picture).to(plain.dtype)
        share, change = (
            cv2.resize(each.astype(np.float32), features.shape[1::-1], interpolation=cv2.INTER_AREA)
            for each in (mask, cv2.absdiff(picture, pictures[index]).max(axis=2))
        )
        cells = features[torch.from_numpy((share > 0.8) & (cv2.blur(change, (3, 3)) > LEAST_CHANGE))]
        covered.append(cells[rng.integers(len(cells), size=CELLS_PER_COVER)] if len(cells) else cells)
        clear.append(features[cv2.dilate(share, None) < 0.01])  # type: ignore[call-overload]
    occlusion = _teach(torch.cat(covered), torch.cat(clear), STEPS_PER_PICTURE * len(covered))
    peaks = occlusion.evidence(held_out.float()).amax(dim=(1, 2))
    occlusion.limit = (ROOM * peaks.quantile(0.97) + 1).clamp(min=LEAST_LIMIT)
    return occlusion


def draw_cover(picture: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The picture with from a twentieth to most of it hidden, and how far each pixel is."""
    height, width = picture.shape[:2]
    corners = int(rng.choice([4, 4, 5, 7, 12]))
    angles = 2 * np.pi * (np.arange(corners) + rng.choice([0.5, rng.random()])) / corners
    radii = np.sqrt(width * height * np.exp(rng.uniform(np.log(0.03), np.log(0.6)))) * rng.uniform(
        0.75, 1.25, 2
    )
    outline = rng.uniform(0, (width, height)) + radii * np.c_[np.cos(angles), np.sin(angles)]
    mask = cv2.fillPoly(np.zeros((height, width), np.uint8), [outline.astype(np.int32)], (1,))
    colour = rng.uniform(0, 255) + rng.uniform(-1, 1, 3) * rng.choice([0, 15, 90])
    paint = (colour + _texture(height, width, rng)[..., None]).clip(0, 255).astype(np.uint8)
    haze, kind = np.sqrt(width * height) * rng.uniform(0.01, 0.04), rng.random()
    if kind < 0.15:  # grease or mist on the lens
        paint = cv2.GaussianBlur(picture, (0, 0), haze)
    if kind > 0.5:
        return np.where(mask[..., None], paint, picture), mask.astype(np.float32)
    # What is near the lens is out of focus, and has no edge.
    share = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), haze)
    return cv2.blendLinear(cv2.GaussianBlur(paint, (0, 0), 2), picture, share, 1 - share), share


def _texture(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Nothing, a weave or a grain, with a sensor's noise."""
    y, x = np.mgrid[:height, :width].astype(np.float32)
    pattern, kind, pitch = np.zeros_like(x), rng.integers(3), np.exp(rng.uniform(np.log(3), np.log(24)))
    if kind == 1:
        turn = rng.choice([0, rng.uniform(0, np.pi)])
        along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
        pattern = np.sin(2 * np.pi * along / pitch) * np.cos(
            2 * np.pi * across / pitch * (rng.random() < 0.7)
        )
    elif kind == 2:
        grain = rng.standard_normal((int(height / pitch) + 2, int(width / pitch) + 2), np.float32)
        pattern = cv2.resize(grain / 2, (width, height), interpolation=cv2.INTER_CUBIC)
    return rng.uniform(8, 50) * pattern + rng.uniform(0, 2) * rng.standard_normal(x.shape, np.float32)


def _teach(covered: Tensor, clear: Tensor, steps: int) -> Occlusion:
    some = clear[:: 1 + len(clear) // 5000].float()
    mean, spread = some.mean(dim=0), some.std(dim=0) + 0.3 * some.std(dim=0).mean() + 1e-6
    with torch.random.fork_rng(devices=[]), torch.enable_grad(), one_thread():
        torch.manual_seed(0)
        first, last = nn.Linear(len(mean), HIDDEN), nn.Linear(HIDDEN, 1)
        optimiser = torch.optim.AdamW([*first.parameters(), *last.parameters()], weight_decay=0.1, fused=True)
        truth = (torch.arange(BATCH) < BATCH // 4 * bool(len(covered))).float()
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = 3e-3 * (1 - step / steps)
            counts = (covered, int(truth.sum())), (clear, BATCH - int(truth.sum()))
            batch = torch.cat([rows[torch.randint(len(rows), (count,))] for rows, count in counts if count])
            logits = last(first(functional.dropout((batch.float() - mean) / spread, 0.1)).relu())
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(logits[:, 0], truth).backward()
            optimiser.step()
    hidden = (first.weight / spread).T.detach()
    return Occlusion(
        hidden=hidden.contiguous(),
        hidden_bias=first.bias.detach() - mean @ hidden,
        out=last.weight[0].detach(),
        out_bias=last.bias[0].detach(),
        limit=torch.tensor(LEAST_LIMIT),
        exempt=torch.zeros(0),
        reach=torch.tensor(0.0),
    )


@contextmanager
def one_thread() -> Iterator[None]:
    """On steps this small, threads only wait for each other: twenty times as long, on a busy machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
