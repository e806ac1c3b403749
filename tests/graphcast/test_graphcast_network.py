"""Untrained networks: their derivatives, their tables, and learning."""

import copy
import gc
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

from wxlens.data import HOUR
from wxlens.modelling import Layout, Moments
from wxlens_graphcast import GraphCast, tables


@pytest.fixture(params=["small", "as if large"])
def either_size(request):
    if request.param != "small":
        request.getfixturevalue("as_if_large")


def afresh(network, state):
    """The forecast of a copy, which has no tables."""
    return copy.deepcopy(network).step(state)[1]


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("mode", ["dual", "dual without a tape", "torch.func", "double backward"])
def test_tangents_match_finite_differences(untrained, mode):
    network, state = untrained(seed=1)
    direction, exact = torch.randn_like(state.frames), copy.deepcopy(network).double()

    def forecast(frames, network=network):
        start = replace(state, frames=frames, forcings=state.forcings.to(frames), statics=state.statics.to(frames))
        return network.step(network.step(start)[0])[1]

    if mode == "torch.func":
        tangent = torch.func.jvp(forecast, (state.frames,), (direction,))[1]
    elif mode == "double backward":
        tangent = torch.autograd.functional.jvp(forecast, state.frames, direction)[1]
    else:
        with forward_ad.dual_level(), torch.set_grad_enabled(mode == "dual"):
            tangent = forward_ad.unpack_dual(forecast(forward_ad.make_dual(state.frames, direction))).tangent
    ahead, behind = (forecast(state.frames.double() + size * direction.double(), exact) for size in (1e-5, -1e-5))
    torch.testing.assert_close(tangent.double(), (ahead - behind) / 2e-5, atol=1e-3, rtol=1e-3)
    # What was kept under one kind of differentiation serves the others.
    assert torch.autograd.functional.vjp(lambda frames: forecast(frames).sum(), state.frames)[1].any()


@pytest.mark.usefixtures("either_size")
def test_every_weight_gets_its_gradient_after_a_forecast(untrained):
    network, state = untrained(hidden_layers=2)
    state = replace(state, frames=state.frames.double(), forcings=state.forcings.double())
    network.double().step(state)
    network.requires_grad_().step(state)[1].square().sum().backward()
    assert all(weight.grad.any() for weight in network.parameters())
    direction, losses = [torch.randn_like(weight) for weight in network.parameters()], []
    for size in (1e-6, -2e-6):
        with torch.no_grad():
            torch._foreach_add_(list(network.parameters()), direction, alpha=size)
            losses.append(network.step(state)[1].square().sum().item())
    slope = sum((weight.grad * step).sum() for weight, step in zip(network.parameters(), direction, strict=True))
    assert slope.item() == pytest.approx((losses[0] - losses[1]) / 2e-6, rel=1e-5)


def test_a_forecast_in_inference_mode_does_not_bar_gradients(untrained):
    network, state = untrained(radius=0.71)
    with torch.inference_mode():
        network.step(state)
    network.step(replace(state, frames=state.frames.requires_grad_()))[1].sum().backward()
    assert state.frames.grad.any()


def test_recomputing_keeps_far_less_for_the_backward_pass(untrained, request):
    network, state = untrained()
    state.frames.requires_grad_()

    def saved_bytes():
        saved = {}

        def note(tensor):
            saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            network.step(state)
        return sum(saved.values())

    plain = saved_bytes()
    request.getfixturevalue("as_if_large")
    assert saved_bytes() < plain / 3


def test_tables_follow_a_change_of_any_weight(untrained):
    # A network that is being trained keeps no tables.
    (frozen, state), trained = untrained(steps=1), untrained(steps=1)[0].requires_grad_()
    forecast = frozen.step(state)[1]
    for pair in zip(frozen.parameters(), trained.parameters(), strict=True):
        for weight in pair:
            weight.detach().numpy()[...] *= 1.5
        before, forecast = forecast, frozen.step(state)[1]
        assert not torch.equal(forecast, before)
        assert torch.equal(forecast, trained.step(state)[1])


def test_tables_follow_the_precision_and_the_graph(untrained):
    network, state = untrained()
    for precision in (torch.bfloat16, torch.float32, torch.bfloat16, torch.float32):
        network.precision = precision
        assert torch.equal(network.step(state)[1], afresh(network, state))
    network.graph = untrained(radius=0.9)[0].graph
    assert torch.equal(network.step(state)[1], afresh(network, state))
    state = replace(state, frames=state.frames.double(), forcings=state.forcings.double())
    assert torch.equal(network.to(torch.float64).step(state)[1], afresh(network, state))


def test_an_ensemble_shares_its_graph_and_one_budget(untrained, monkeypatch):
    gc.collect()
    others, members = tables.kept_bytes(), [untrained(seed=seed) for seed in range(5)]
    members[0][0].step(members[0][1])
    one = tables.kept_bytes() - others
    expected = [afresh(*member) for member in members]
    gc.collect()
    monkeypatch.setattr(tables, "BUDGET_BYTES", others + 2.5 * one)
    for _ in range(2):
        assert all(map(torch.equal, expected, [network.step(state)[1] for network, state in members]))
        assert 0 < 2 * one <= tables.kept_bytes() - others <= 2.5 * one
    assert len({id(network.graph) for network, _ in members}) == 1
    assert set(members[0][0].state_dict()) == set(dict(members[0][0].named_parameters()))
    members.clear()
    gc.collect()
    assert tables.kept_bytes() == others


def test_the_order_of_latitudes_does_not_matter(untrained):
    gaussian = tuple(np.degrees(np.arcsin(np.polynomial.legendre.leggauss(6)[0])))
    (north, state), (south, _) = (untrained(lat=lat, statics=()) for lat in (gaussian, gaussian[::-1]))

    def flipped(values):
        return values.unflatten(-1, (6, -1)).flip(-2).flatten(-2)

    mirrored = south.step(south.start(flipped(state.frames), state.statics, state.time))[1]
    torch.testing.assert_close(flipped(mirrored), north.step(state)[1], atol=1e-4, rtol=0)


def test_a_new_network_starts_at_persistence_and_learns_a_travelling_wave():
    lat, lon, times = np.arange(-75, 90, 30), np.arange(0, 360, 30), np.arange(40)
    phases = np.radians(2 * lon + lat[:, None]).ravel() + 0.3 * times[:, None]
    msl = torch.tensor(1e5 + 1e3 * np.sin(phases), dtype=torch.float32)[:, None]
    moments = {"msl": Moments(mean=1e5, std=msl.std(), step_std=(step := msl.diff(dim=0).std()))}
    layout = Layout(lat=lat, lon=lon, time_step=6 * HOUR, inputs=["msl"], outputs=["msl"], frames=2, moments=moments)
    torch.manual_seed(0)
    network = GraphCast(latent_size=16, steps=1).create(layout)

    def error(at):
        state = network.start(torch.stack([msl[at - 1], msl[at]], 1), torch.empty(0, msl.shape[-1]), 6 * HOUR * at)
        return ((network.step(state)[1] - msl[at + 1]) / step).square().mean()

    assert error(times[30:-1]).item() == pytest.approx(1, abs=0.05)
    optimiser, random = torch.optim.Adam(network.parameters(), 0.01), np.random.default_rng(0)
    for _ in range(40):
        optimiser.zero_grad()
        error(random.integers(1, 29, 2)).backward()
        optimiser.step()
    assert error(times[30:-1]).item() < 0.2
