"""The network with random weights, in double precision."""

import numpy as np
import pandas as pd
import pytest
import torch

from wxlens.data import HOUR, InputError
from wxlens.modelling import DataType, Windows, type_numbers
from wxlens_graphdop import instruments, processor
from wxlens_graphdop.architecture import PRESETS, Architecture, Box
from wxlens_graphdop.exclusions import Exclusions
from wxlens_graphdop.network import GraphDopNetwork, Settings

STEP = 12 * HOUR
TYPES = (
    DataType("surface", "t2m", mean=280, std=10),
    DataType("surface", "msl", mean=1e5, std=900),
    DataType("sonde", "t", 850.0, mean=270, std=8),
    DataType("atms", "bt", None, 6, mean=250, std=5),
    DataType("atms", "bt", None, 7, mean=240, std=5),
)
SIZES = PRESETS["tiny"] | {"resolution": 4, "features": 8, "width": 8, "heads": 2, "window": 20}


def build(types=TYPES, sizes=SIZES):
    architecture = Architecture(**sizes)
    return GraphDopNetwork(Settings(architecture=architecture, region=Box(), types=types, time_step=STEP, seasons=True))


@pytest.fixture
def network():
    torch.manual_seed(0)
    return build().double().requires_grad_(False)


@pytest.fixture(scope="module")
def table():
    random, size = np.random.default_rng(0), 240
    reports = pd.DataFrame(
        {
            "time": random.integers(1, 4 * STEP, size).astype("datetime64[s]"),
            "lat": np.degrees(np.arcsin(random.uniform(-1, 1, size))),
            "lon": random.uniform(0, 360, size),
            "height": random.choice([np.nan, 10, 900], size),
            "zenith": np.nan,
            "station": random.choice(["007", "7", "north"], size),
            "instrument": random.choice(["surface", "sonde", "atms"], size),
        }
    )
    rows = reports.merge(pd.DataFrame(TYPES).astype({"channel": "Int64"}))
    return rows.assign(value=random.normal(rows.pop("mean"), rows.pop("std")))


@pytest.fixture
def windows(network, table):
    return [Windows(network, table).ending(number * STEP) for number in range(1, 5)]


def gradient(function, values):
    values = values.clone().requires_grad_()
    return torch.autograd.grad(function(values), values)[0]


def test_windows_hold_their_end_and_not_their_beginning(network, table):
    rows = table.iloc[[0] * 5].assign(time=np.array([STEP, 0, STEP + 1, 1, 5], "datetime64[s]")).reset_index()
    rows.loc[4, "variable"] = "unknown"
    assert Windows(network, rows).ending(STEP).rows.index.tolist() == [3, 0]
    assert Windows(network, rows).counts(np.arange(4) * STEP).tolist() == [1, 2, 1, 0]
    assert [TYPES[number][:2] for number in type_numbers(TYPES, table)] == list(
        zip(table.instrument, table.variable, strict=True)
    )
    assert [kind.name for kind in TYPES[1:4]] == ["surface msl", "sonde t850", "atms 6"]


def test_the_papers_size_has_its_parameters():
    counts = {"npp": 22, "noaa20": 22, "iasi": 18, "surface": 6, "sonde": 64}
    types = [DataType(name, "bt", None, channel + 1) for name, count in counts.items() for channel in range(count)]
    with torch.device("meta"):
        network = build(types, PRESETS["paper"])
    assert len(network.mesh) == 40_320
    assert sum(each.numel() for each in network.layers.parameters()) == pytest.approx(50e6, rel=0.01)
    assert sum(each.numel() for each in network.parameters()) == pytest.approx(58e6, rel=0.02)


@pytest.mark.parametrize("window", [3, 52, 103, 104, 500])
def test_window_attention_equals_dense_attention_with_a_mask(window, monkeypatch):
    monkeypatch.setattr(processor, "QUERIES", 30)
    torch.manual_seed(window)
    network = build(sizes=SIZES | {"window": window}).double().requires_grad_(False)
    layer, frames, latent = network.layers[0], network.frames, torch.randn(2, 208, 8, dtype=torch.float64)
    normed = layer.norm(latent)
    heads = [
        part.unflatten(2, (2, 4)).transpose(1, 2)
        for part in (layer.query(normed), *layer.key_value(normed).chunk(2, 2))
    ]
    far = (torch.arange(208)[:, None] - torch.arange(208)).abs() > window
    mask = layer.bias(frames, frames[:, 0]).masked_fill(far, -torch.inf)
    attended = torch.nn.functional.scaled_dot_product_attention(*heads, attn_mask=mask)
    expected = layer.mlp(latent + layer.merge(attended.transpose(1, 2).flatten(2)))
    torch.testing.assert_close(layer(latent, frames), expected)


def test_influence_ends_exactly_at_the_reach(network, windows):
    window, target = windows[0], network.targets(0, -20.0, 70.0, 2 * STEP)
    found = gradient(lambda values: network.forecast(window, values, target).sum(), network.values(window))
    written = network.mesh.links(window.rows.lat.to_numpy(), window.rows.lon.to_numpy())[0][:, :1]
    read = network.mesh.links(np.array([-20.0]), np.array([70.0]))[0]
    within = np.abs(written - read).min(axis=1) <= SIZES["layers"] * SIZES["window"]
    assert 0.2 < within.mean() < 0.8
    assert ((found != 0).numpy() == within).all()


def test_the_order_and_choice_of_rows_do_not_matter(network, windows):
    (window, targets), random = windows[:2], np.random.default_rng(1)
    expected = network.forecast(window, network.values(window), targets)
    shuffled, some = window.only(random.permutation(len(window))), random.permutation(len(targets))[:9]
    torch.testing.assert_close(network.forecast(shuffled, network.values(shuffled), targets.only(some)), expected[some])
    twice = window.only(np.r_[: len(window), :5])
    torch.testing.assert_close(network.forecast(twice, network.values(twice), targets), expected)


@pytest.mark.parametrize("share", [0.3, 1])
def test_a_missing_value_is_an_absent_row(network, windows, share):
    window, targets = windows[:2]
    missing = (np.random.default_rng(2).random(len(window)) < share) | (window.types == 2)
    values, rest = network.values(window).masked_fill(torch.from_numpy(missing), torch.nan), window.only(~missing)
    expected = network.forecast(rest, network.values(rest), targets)
    torch.testing.assert_close(network.forecast(window, values, targets), expected)
    found = gradient(lambda values: network.forecast(window, values, targets).square().sum(), values)
    assert found.isfinite().all()
    assert ((found == 0).numpy() == missing).all()


@pytest.mark.parametrize("in_blocks", [False, True])
def test_derivatives_of_a_rollout_match_differences(network, windows, monkeypatch, in_blocks):
    def error(values):
        return network.decode(network.rollout(windows[:3], values), windows[3]).square().sum()

    values = network.values(windows[0])
    direction = torch.randn_like(values)
    slope = (error(values + 1e-5 * direction) - error(values - 1e-5 * direction)) / 2e-5
    curve = (gradient(error, values + 1e-5 * direction) - gradient(error, values - 1e-5 * direction)) / 2e-5
    if in_blocks:
        monkeypatch.setattr(processor, "MOST_KEPT", 0)
        monkeypatch.setattr(instruments, "BLOCK", 7)
    assert float(gradient(error, values) @ direction) == pytest.approx(float(slope), rel=1e-4)
    assert float(torch.func.jvp(error, (values,), (direction,))[1]) == pytest.approx(float(slope), rel=1e-4)
    twice = gradient(
        lambda values: torch.autograd.grad(error(values), values, create_graph=True)[0] @ direction, values
    )
    torch.testing.assert_close(twice, curve, rtol=1e-3, atol=1e-4 * float(curve.abs().max()))


def test_what_gradients_keep_does_not_grow_with_the_lead(network, windows):
    def kept(steps):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda saved: sizes.append(saved.numel()), lambda _: None):
            chain = [windows[0].later(step * STEP) for step in range(steps)]
            network.rollout(chain, network.values(windows[0]).requires_grad_())
        return sum(sizes)

    assert kept(1) <= kept(8) < 1.05 * kept(1)


def test_bfloat16_is_close_to_float32(network, windows):
    network, (window, targets) = network.float(), windows[:2]
    exact = network.forecast(window, network.values(window), targets)
    network.precision = torch.bfloat16
    assert 0 < (network.forecast(window, network.values(window), targets) - exact).abs().max() < 0.05


def test_an_exclusion_list_withholds_its_rows(network, windows, tmp_path):
    (window, targets), path = windows[:2], tmp_path / "harmful.csv"
    listed = (
        (window.types == 3) | (window.rows.station == "007") | (window.types == 0) & (window.rows.station == "north")
    )
    rest = window.only(~listed.to_numpy())
    expected = network.forecast(rest, network.values(rest), targets)
    path.write_text("data_type,station,impact\natms 6,,1\n,007,2\nsurface t2m,north,3\n,,4\n")
    network.exclusions = Exclusions.read(path, TYPES)
    assert (network.excludes(window) == listed).all()
    torch.testing.assert_close(network.forecast(window, network.values(window), targets), expected)
    # As a spreadsheet saves it.
    path.write_text("\ufeffData type; Station\r\natms 6;NA\r\n;7\r\nsurface t2m;north\r\n", "utf-8")
    saved, seven = Exclusions.read(path, TYPES), (window.rows.station == "7").to_numpy()
    assert (saved.matches(window.only(~seven), TYPES) == listed[~seven]).all()
    path.write_text("data_type,stations\nsurface t2m,north\n")
    with pytest.raises(InputError, match="first line has data_type, stations"):
        Exclusions.read(path, TYPES)
    path.write_text("data_type,station\n")
    assert not Exclusions.read(path, TYPES)
    for text, message in [("data_type\natms6\n", "Did you mean 'atms 6'"), ("id\n7\n", "needs a column"), ("", "CSV")]:
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            Exclusions.read(path, TYPES)
