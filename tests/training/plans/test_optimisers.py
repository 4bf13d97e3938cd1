import pytest
from torch import nn

from partsight.training.plans.optimisers import adamw, flat_then_linear, papers_sgd, tenths, warm_up


def settings(make, *keys):
    module = nn.ModuleDict(
        {name: nn.Linear(1, 1) for name in ("backbone", "first_backbone", "head", "frozen")}
    )
    module.frozen.requires_grad_(False)
    names = {weights: name for name, weights in module.named_parameters()}
    groups = make(module).param_groups
    return {names[weights]: [group[key] for key in keys] for group in groups for weights in group["params"]}


def test_the_papers_sgd_gives_biases_double_the_rate_and_no_decay():
    stated = {"weight": [0.001, 0.9, 0.0005], "bias": [0.002, 0.9, 0]}
    assert settings(papers_sgd, "lr", "momentum", "weight_decay") == {
        f"{layer}.{part}": stated[part] for layer in ("backbone", "first_backbone", "head") for part in stated
    }


def test_adamw_gives_every_backbone_its_own_rate():
    stated = {"backbone": [1], "first_backbone": [1], "head": [2]}
    assert settings(lambda module: adamw(module, backbone_rate=1, new_rate=2), "lr") == {
        f"{layer}.{part}": stated[layer] for layer in stated for part in ("weight", "bias")
    }


def test_schedules():
    assert [warm_up(step) for step in (0, 14, 29, 500)] == pytest.approx([1 / 30, 0.5, 1, 1])
    assert [flat_then_linear(share) for share in (0, 0.4, 0.7, 1)] == pytest.approx([1, 1, 0.5, 0])
    assert [tenths(share, [0.5, 0.8]) for share in (0.49, 0.5, 0.79, 0.8)] == pytest.approx(
        [1, 0.1, 0.1, 0.01]
    )
