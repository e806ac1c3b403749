"""The transforms, and networks that start untrained."""

import numpy as np
import pytest
import torch
from scipy import special

from wxlens.data import HOUR, InputError
from wxlens.modelling import Layout, Moments
from wxlens_sfno import Sfno
from wxlens_sfno.clock import clock_fields
from wxlens_sfno.sphere import Sphere, legendre, quadrature

GAUSSIAN = np.degrees(np.arcsin(special.roots_legendre(16)[0]))
LATITUDES = {
    "poles": np.linspace(90, -90, 17),
    "no poles": np.arange(-84.375, 90, 11.25),
    "one pole": np.linspace(90, -90, 17)[:-1],
    "gaussian": GAUSSIAN,
}
LON = np.arange(32) * 11.25


def layout(lat=GAUSSIAN, lon=LON, **changes):
    fields = {"inputs": ["msl"], "outputs": ["msl"], "time_step": 6 * HOUR} | changes
    moments = dict.fromkeys(("msl", "t2m", "tp6h", "orog"), Moments(step_std=0.5))
    return Layout(lat=lat.tolist(), lon=lon.tolist(), moments=moments, **fields)


def stepped(network, frames, times=None, statics=None):
    statics = frames.new_empty(0, frames.shape[-1]) if statics is None else statics
    return network.step(network.start(frames, statics, np.zeros(len(frames), int) if times is None else times))[1]


def test_legendre_functions_match_scipy_up_to_the_published_degree():
    colatitudes = np.radians([0, 0.25, 20, 90, 133, 180])
    expected = special.sph_legendre_p_all(119, 119, colatitudes)[0, :, :120].swapaxes(0, 1)
    np.testing.assert_allclose(legendre(np.cos(colatitudes), 120, 120), expected, atol=1e-10)


def test_quadrature_is_that_of_the_grid():
    np.testing.assert_allclose(quadrature(GAUSSIAN), special.roots_legendre(16)[1])
    np.testing.assert_allclose(quadrature(np.linspace(90, -90, 5)), np.array([1, 8, 12, 8, 1]) / 15)


@pytest.mark.parametrize("lat", LATITUDES.values(), ids=LATITUDES)
def test_fields_of_low_degree_survive_the_transforms(lat):
    sphere, noise = Sphere(lat, 32, 8, 8), torch.randn(8, 8, 2, 2, 3, generator=torch.Generator().manual_seed(0))
    fields = sphere.fields(sphere.synthesise(noise))
    again = sphere.fields(sphere.synthesise(sphere.analyse(sphere.waves(fields))))
    torch.testing.assert_close(again, fields, atol=2e-5, rtol=0)


@pytest.mark.parametrize("columns", [14, 15, 32])
def test_moments_from_coefficients_are_those_of_the_fields(columns):
    sphere = Sphere(LATITUDES["poles"], columns, 9, 8)
    noise = torch.randn(8, 9, 2, 2, 3, generator=torch.Generator().manual_seed(columns))
    fields = sphere.fields(sphere.synthesise(noise))
    torch.testing.assert_close(sphere.mean(noise), fields.mean((2, 3)))
    torch.testing.assert_close(sphere.mean_square(noise), fields.square().mean((2, 3)))
    torch.testing.assert_close(sphere.fields(sphere.synthesise(sphere.shifted(noise, torch.ones(3)))), fields + 1)


def test_the_clock_follows_the_sun():
    june = np.array(["2021-06-21T06"], "M8[s]").astype(int)
    fields = clock_fields(june, np.array([60.0]), np.array([90.0, 180.0]))[0]
    # Noon at 90 E and dusk at 180 E.
    np.testing.assert_allclose(fields.T, [[-0.5, 0, 0.25, 0, 0.866], [0, -0.5, -0.25, 0, 0.866]], atol=1e-3)


def test_the_order_of_latitudes_and_the_batch_change_nothing():
    torch.manual_seed(0)
    more = {"inputs": ["msl", "t2m"], "outputs": ["tp6h", "t2m", "msl"], "statics": ["orog"], "frames": 2}
    north, south = (Sfno(width=4, blocks=3).create(layout(lat, **more)) for lat in (GAUSSIAN[::-1], GAUSSIAN))
    south.load_state_dict(north.state_dict() | {"position": north.position.flip(2)})

    def flipped(values):
        return values.unflatten(-1, (16, 32)).flip(-2).flatten(-2)

    frames, statics, times = torch.randn(3, 2, 2, 512), torch.randn(1, 512), np.arange(3) * 6 * HOUR
    outputs = stepped(north, frames, times, statics)
    alone = stepped(south, flipped(frames[1:2]), times[1:2], flipped(statics))
    torch.testing.assert_close(flipped(alone), outputs[1:2], atol=1e-4, rtol=0)
    torch.nn.init.zeros_(north.decoder.second.weight)
    unchanged = stepped(north, frames, times, statics)
    assert torch.equal(unchanged[:, [2, 1]], frames[:, -1])
    assert not unchanged[:, 0].any()


def test_tangents_agree_with_differences_by_every_route():
    torch.manual_seed(0)
    network = Sfno(width=4, blocks=3).create(layout()).double().requires_grad_(False)
    frames, direction = torch.randn(2, 1, 1, 1, 512, dtype=torch.float64)

    def forecast(frames):
        return stepped(network, frames)

    expected = (forecast(frames + 1e-7 * direction) - forecast(frames - 1e-7 * direction)) / 2e-7
    _, forward = torch.func.jvp(forecast, (frames,), (direction,))
    _, by_double_backward = torch.autograd.functional.jvp(forecast, frames, direction)
    torch.testing.assert_close(forward, expected, atol=1e-6, rtol=0)
    torch.testing.assert_close(by_double_backward, expected, atol=1e-6, rtol=0)


def test_it_learns_travelling_waves_and_a_tide():
    torch.manual_seed(0)
    random, network = np.random.default_rng(0), Sfno(width=12, blocks=2).create(layout())
    lat, lon = np.radians(network.layout.grid.lat), np.radians(network.layout.grid.lon)
    orders = np.arange(1, 5)[:, None]

    def share_of_persistence_error(size):
        hours, phases = 6 * random.integers(4, size=(size, 1)), random.uniform(0, 7, (size, 4, 1))
        before, after = (
            torch.tensor(
                0.5 * (np.cos(lat) ** orders * np.cos(orders * (lon - 0.3 * step) + phases)).sum(1)
                + 0.4 * np.cos(lat) ** 2 * np.cos(2 * lon + np.pi * (hours + 6 * step) / 6),
                dtype=torch.float32,
            )[:, None]
            for step in (0, 1)
        )
        forecast = stepped(network, before[:, None], hours[:, 0] * HOUR)
        return (forecast - after).square().mean() / (before - after).square().mean()

    optimiser = torch.optim.Adam(network.parameters(), 1e-2)
    for _ in range(100):
        optimiser.zero_grad()
        share_of_persistence_error(4).backward()
        optimiser.step()
    assert share_of_persistence_error(16) < 0.15


@pytest.mark.parametrize(("rows", "expected"), [(32, 1), (73, 2), (181, 3), (721, 6)])
def test_the_scale_factor_suits_the_grid(rows, expected):
    network = Sfno(width=1, blocks=2).create(layout(np.linspace(-90, 90, rows), np.arange(24) * 15.0))
    assert network.architecture["scale_factor"] == expected


@pytest.mark.parametrize(
    ("lat", "lon"),
    [(GAUSSIAN[4:], LON), (GAUSSIAN, LON[:20]), (np.array([-90.0, -10, 0, 10, 90]), LON), (np.zeros(1), LON)],
)
def test_other_grids_are_refused(lat, lon):
    with pytest.raises(InputError, match="needs a global grid"):
        Sfno().create(layout(lat, lon))
