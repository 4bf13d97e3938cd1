import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from partsight.training.engine.winograd import Convolution, FastConvolutions


def result_and_gradients(function, *inputs):
    result = function(*inputs)
    weights = torch.randn(result.shape, generator=torch.Generator().manual_seed(1))
    wanted = [each for each in inputs if each.requires_grad]
    return result, *torch.autograd.grad((result * weights).sum(), wanted)


@given(
    st.tuples(st.integers(1, 3), st.integers(1, 5), st.integers(1, 13), st.integers(1, 13)),
    st.integers(1, 5),
    st.sampled_from([torch.contiguous_format, torch.channels_last]),
    st.sampled_from([(True, True), (True, False), (False, True)]),
)
def test_results_and_gradients_are_those_of_the_direct_convolution(shape, outputs, layout, learnt):
    torch.manual_seed(0)
    inputs = [
        torch.randn(size).contiguous(memory_format=layout).requires_grad_(wanted)
        for size, wanted in zip([shape, (outputs, shape[1], 3, 3)], learnt, strict=True)
    ]
    fast = result_and_gradients(Convolution.apply, *inputs)
    direct = result_and_gradients(lambda *both: functional.conv2d(*both, padding=1), *inputs)
    torch.testing.assert_close(fast, direct, atol=5e-4, rtol=0)


@pytest.mark.parametrize(
    ("settings", "taken"),
    [
        ({}, True),
        ({"bias": False}, True),
        ({"stride": 2}, False),
        ({"padding": 0}, False),
        ({"padding": "same"}, False),
        ({"padding_mode": "reflect"}, False),
        ({"dilation": 2}, False),
        ({"groups": 2}, False),
        ({"kernel_size": 1}, False),
        ({"out_channels": 8}, False),
    ],
)
def test_a_layer_gives_the_same_whether_or_not_it_is_taken_over(settings, taken, monkeypatch):
    calls, apply = [], Convolution.apply
    monkeypatch.setattr(Convolution, "apply", lambda *inputs: calls.append(1) or apply(*inputs))
    torch.manual_seed(0)
    usual = {"in_channels": 128, "out_channels": 128, "kernel_size": 3, "padding": 1}
    layers = nn.Sequential(nn.Conv2d(**usual | settings), nn.SiLU(inplace=True))
    maps = torch.randn(2, 128, 17, 15, requires_grad=True)
    direct = result_and_gradients(layers, maps)
    with FastConvolutions():
        fast = result_and_gradients(layers, maps)
    torch.testing.assert_close(fast, direct, atol=5e-4, rtol=0)
    assert bool(calls) == taken


def test_maps_whose_tiles_would_take_gigabytes_are_left_to_torch(monkeypatch):
    monkeypatch.delattr(Convolution, "forward")
    with FastConvolutions(), torch.device("meta"):
        assert nn.Conv2d(64, 64, 3, padding=1)(torch.empty(32, 64, 300, 300)).shape == (32, 64, 300, 300)
