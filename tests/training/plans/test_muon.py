import copy

import pytest
import torch
from torch import nn

from partsight.training.plans.muon import ITERATIONS, POLYNOMIAL, STEP_SIZE, Muon, orthogonalise


def by_singular_values(matrix):
    left, values, right = torch.linalg.svd(matrix.double(), full_matrices=False)
    values /= values.pow(4).sum() ** 0.25
    for _ in range(ITERATIONS):
        values = sum(factor * values**power for factor, power in zip(POLYNOMIAL, (1, 3, 5), strict=True))
    return (left * values @ right).float()


@pytest.mark.parametrize("seed", range(3))
def test_the_iteration_on_small_products_is_the_polynomial_of_the_singular_values(seed):
    torch.manual_seed(seed)
    shapes = (16, 144), (32, 16), (16, 16), (32, 288)
    matrices = [torch.randn(shape) * torch.rand(shape[0], 1) * 10.0 ** -(3 * seed) for shape in shapes]
    torch.testing.assert_close(
        orthogonalise(matrices), list(map(by_singular_values, matrices)), atol=2e-3, rtol=0
    )


def test_a_layer_without_a_gradient_stays_finite():
    assert not orthogonalise([torch.zeros(16, 32)])[0].any()


def step(layers, optimiser):
    torch.manual_seed(1)
    optimiser.zero_grad()
    layers(torch.randn(2, 3, 12, 12)).square().sum().backward()
    gradient = layers[1].weight.grad.clone()
    optimiser.step()
    return gradient


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
def test_it_takes_over_from_adamw_and_leaves_narrow_layers_to_it(layout):
    torch.manual_seed(0)
    theirs = nn.Sequential(nn.Conv2d(3, 16, 3), nn.Conv2d(16, 24, 3)).to(memory_format=layout)
    step(theirs, adamw := torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=0))
    ours, before = copy.deepcopy(theirs), theirs[1].weight.detach().clone()
    momentum = adamw.state[theirs[1].weight]["exp_avg"].clone()
    (muon := Muon(ours.parameters())).load_state_dict(copy.deepcopy(adamw.state_dict()))

    gradient = step(ours, muon)
    step(theirs, adamw)
    assert ours[0].weight.equal(theirs[0].weight)
    direction = 0.1 * gradient + 0.9 * (0.9 * momentum + 0.1 * gradient)
    wanted = 0.01 * STEP_SIZE * 144**0.5 * by_singular_values(direction.flatten(1))
    torch.testing.assert_close((before - ours[1].weight).flatten(1), wanted, atol=1e-4, rtol=0)
