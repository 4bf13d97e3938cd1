"""Which pictures show the same piece. A piece that is scored against its own repeats seems too good."""

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn import functional

# A picture's repeats are among so many nearest, and so much nearer than the nearest of the others.
REPEATS, OTHERS = (2, 0.08), (3, 0.2)  # at least this many, or this share
REPEATS_NEARNESS = 0.8
# Correlations of how two pictures depart from the average one: that most have with some other, where a few
# pieces were photographed again and again, and that links two pictures of one of them.
TWINS, LINKED = 0.55, 0.4
LARGEST_SET = 1 / 3  # of the pictures; larger ones are poses or variants


def find_repeats(patches: Tensor, groups: Tensor, count: int) -> Tensor:
    """For each of the first `count` pictures, which of all may show the same piece.

    Those are its group, and the few pictures that are markedly nearer to it than the rest. Only few, or one
    variant of a product would be scored against the other variants alone.
    """
    overall = functional.adaptive_avg_pool2d(patches.permute(0, 3, 1, 2), 8).flatten(1)
    apart = torch.cdist(overall[:count], overall[:count])
    ranked = apart.sort(dim=1).values
    few, rest = (min(max(least, int(share * count)), count - 1) for least, share in (REPEATS, OTHERS))
    reach = torch.minimum(ranked[:, few], REPEATS_NEARNESS * ranked[:, rest])
    same_group = (groups[:count, None] == groups).float()
    repeats = (apart <= reach[:, None]).fill_diagonal_(True).float() @ same_group > 0
    # Where all are of one piece, there is nothing else to hold it against.
    alone = repeats.all(dim=1)
    repeats[alone] = torch.eye(count, len(groups), dtype=torch.bool)[alone]
    return repeats


def reshot_sets(patches: Tensor) -> Tensor | None:
    """The piece that each picture seems to show, if a few were photographed many times over."""
    own = patches[..., : patches.shape[-1] // 2]  # the lesser dimensions, which light and pose move least
    own = functional.normalize((own - own.mean(dim=0)).flatten(1), dim=1)
    alike = (own @ own.T).fill_diagonal_(0)
    sets = connected_components((alike > LINKED).numpy())[1]
    is_reshot = np.bincount(sets).max() <= LARGEST_SET * len(sets) and alike.amax(dim=1).median() > TWINS
    return torch.from_numpy(sets).long() if is_reshot else None
