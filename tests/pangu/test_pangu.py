"""Small graphs with Pangu's interface. Each appends a digit to every value, so that a forecast spells its route."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import xarray as xr

import wxlens
from wxlens.data import HOUR, InputError
from wxlens_pangu import Pangu
from wxlens_pangu.graphs import VARIABLES, Graphs
from wxlens_pangu.stepper import PanguStepper

DIGITS = {1: 1, 3: 3, 6: 6, 24: 4}
LEVELS = [1000, 925, 850, 700, 600, 500, 400, 300, 250, 200, 150, 100, 50]
SURFACE = {"msl": ("Pa", 1e5), "u10": ("m/s", 3), "v10": ("m/s", -2), "t2m": ("K", 280)}
UPPER = {"z": ("m2 s-2", 5e4), "q": ("kg/kg", 1e-3), "t": ("K", 250), "u": ("m/s", 10), "v": ("m/s", -5)}
LAT, LON = np.linspace(-90, 90, 5), np.arange(8) * 45.0


def write_graph(path, factor=1, upper=0, surface=0, shape=(5, 8), levels=13):
    """Each output is its input times `factor`, plus `upper` or `surface`."""
    nodes, constants, ends = [], [], {"input": [], "output": []}
    for suffix, axes, term in (("", (5, levels), upper), ("_surface", (4,), surface)):
        for name, value in ((f"factor{suffix}", factor), (f"term{suffix}", term)):
            constants.append(onnx.numpy_helper.from_array(np.asarray(value, np.float32), name))
        nodes.append(onnx.helper.make_node("Mul", [f"input{suffix}", f"factor{suffix}"], [f"product{suffix}"]))
        nodes.append(onnx.helper.make_node("Add", [f"product{suffix}", f"term{suffix}"], [f"output{suffix}"]))
        for end, values in ends.items():
            values.append(onnx.helper.make_tensor_value_info(end + suffix, onnx.TensorProto.FLOAT, (*axes, *shape)))
    graph = onnx.helper.make_graph(nodes, "pangu", ends["input"], ends["output"], constants)
    path.parent.mkdir(exist_ok=True)
    onnx.save(onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 13)]), path)


@pytest.fixture
def folder(tmp_path):
    for hours, digit in DIGITS.items():
        write_graph(tmp_path / "pangu" / f"pangu_weather_{hours}.onnx", 10, digit, digit)
    return tmp_path / "pangu"


@pytest.fixture(scope="module")
def initial():
    """Its `u10` is 0."""
    coords = {"time": [np.datetime64("2020-01-01", "ns")], "level": ("level", LEVELS[::-1], {"units": "hPa"})}
    data = xr.Dataset(coords=coords | {"lat": LAT, "lon": LON})
    for name, (units, value) in (SURFACE | UPPER).items():
        dims = ("time", *["level"] * (name in UPPER), "lat", "lon")
        data[name] = dims, np.full([data.sizes[dim] for dim in dims], value * (name != "u10"), "f4"), {"units": units}
    return data


@pytest.fixture
def steps_run(monkeypatch):
    hours, run = [], Graphs.run
    monkeypatch.setattr(Graphs, "run", lambda self, step, fields: hours.append(step // HOUR) or run(self, step, fields))
    return hours


def routes(initial, checkpoint, lead, **options):
    forecast = wxlens.forecast("pangu", initial, "2020-01-01", lead, checkpoint=checkpoint, **options)
    values = forecast.u10.isel(init_time=0, lat=0, lon=0)
    return {int(lead / np.timedelta64(1, "h")): values.sel(lead_time=lead).values for lead in values.lead_time.values}


def test_six_hourly_leads_follow_ecmwfs_runner_and_no_step_is_run_twice(initial, folder, steps_run):
    (folder / "pangu_weather_1.onnx").unlink()
    (folder / "pangu_weather_3.onnx").unlink()
    found = routes(initial, folder / "pangu_weather_24.onnx", "54h")
    assert [found[hours] for hours in range(6, 60, 6)] == [6, 66, 666, 4, 46, 466, 4666, 44, 446]
    assert steps_run == [6, 6, 6, 24, 6, 6, 6, 24, 6]


def test_hourly_leads_follow_the_paper(initial, folder, steps_run):
    found = routes(initial, folder, "56h", every="1h", variables=["u10"])
    assert (found[23], found[56]) == (666311, 44611)
    assert len(steps_run) == 56


def test_only_the_steps_that_the_leads_need_are_run(initial, folder, steps_run):
    (folder / "pangu_weather_6.onnx").unlink()
    assert routes(initial, folder, "3d", every="24h")[72] == 444
    assert steps_run == [24, 24, 24]


def test_any_leads_in_order_take_the_longest_steps_and_keep_few_states(folder):
    graphs, random = Graphs(folder / "pangu_weather_", "cpu"), np.random.default_rng(0)
    stepper = PanguStepper(graphs, graphs.grid(HOUR), [hours * HOUR for hours in (24, 6, 3, 1)], HOUR, ())
    for chance in (0.05, 0.3, 0.8):
        state = stepper.start(dict.fromkeys(VARIABLES, np.zeros((1, 40))), 0)
        for hours in range(1, 47):
            state = stepper.advance(state)
            if random.random() < chance:
                route = "4" * (hours // 24) + "6" * (hours % 24 // 6) + "3" * (hours % 6 // 3) + "1" * (hours % 3)
                assert stepper.output(state, "t2m")[0, 0] == int(route)
            assert len(state.known) <= 4


def test_variables_levels_and_latitudes_land_where_the_graph_has_them(initial, tmp_path):
    upper = np.arange(5)[:, None, None, None] * 100 + np.arange(13)[:, None, None]
    surface = np.arange(4)[:, None, None] * 100 + np.arange(5)[:, None] * 10 + np.arange(8)
    write_graph(tmp_path / "pangu_weather_6.onnx", 1, upper, surface)
    forecast = wxlens.forecast("pangu", initial, "2020-01-01", "6h", checkpoint=tmp_path).isel(lead_time=-1).squeeze()
    for at, (name, (_, value)) in enumerate(UPPER.items()):
        np.testing.assert_allclose(forecast[name].sel(level=LEVELS)[:, 0, 0], value + 100 * at + np.arange(13))
    for at, name in enumerate(SURFACE):
        np.testing.assert_allclose((forecast[name] - initial[name].values[0])[::-1], surface[at])


def test_a_glob_is_one_model_and_two_folders_are_two_members(initial, folder):
    assert routes(initial, folder / "*.onnx", "24h")[24].shape == ()
    write_graph(folder.with_name("tuned") / "pangu_weather_24.onnx", surface=7)
    assert routes(initial, folder.parent / "*" / "*.onnx", "24h", every="24h")[24].tolist() == [4, 7]


def test_results_depend_on_every_file_of_the_set(folder):
    for checkpoint in (folder, folder / "pangu_weather_6.onnx"):
        assert set(Pangu(checkpoint=checkpoint).files()) == set(folder.iterdir())


def test_a_missing_file_is_named_and_other_steps_must_be_asked_for(initial, folder):
    (folder / "pangu_weather_24.onnx").unlink()
    with pytest.raises(InputError, match=r"steps of 24 h, but .*pangu_weather_24.onnx is missing"):
        routes(initial, folder, "24h")
    assert routes(initial, folder, "24h", steps=[6])[24] == 6666


def test_other_files_are_refused(initial, folder):
    def refused(message, checkpoint=folder, **options):
        with pytest.raises(InputError, match=message):
            routes(initial, checkpoint, "24h", **options)

    write_graph(folder / "pangu_weather_24.onnx", shape=(3, 4))
    refused("pangu_weather_24.onnx does not fit")
    write_graph(folder / "pangu_weather_6.onnx", levels=37)
    refused("pangu_weather_6.onnx does not fit")
    for content in (b"", b"<html>not found</html>"):
        (folder / "pangu_weather_6.onnx").write_bytes(content)
        refused("damaged, cut short or not an ONNX model")
    refused("no file of Pangu-Weather", (folder / "pangu_weather_6.onnx").rename(folder / "pangu_weather_16.onnx"))


def test_a_graph_with_open_sizes_gets_the_published_grid(tmp_path):
    write_graph(tmp_path / "pangu_weather_6.onnx", shape=("lat", "lon"))
    assert Graphs(tmp_path / "pangu_weather_", "auto").grid(6 * HOUR).shape == (721, 1440)


def test_the_published_name_states_its_terms():
    assert "no commercial use" in Pangu.published["era5"].licence


def test_it_runs_without_torch_and_turns_telemetry_off_first(initial, folder, tmp_path):
    initial.to_netcdf(tmp_path / "initial.nc")
    script = """
import os, sys, wxlens
class Watch:
    def find_spec(name, *_):
        if name == "onnxruntime.capi" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
            sys.exit("telemetry is on")
sys.meta_path.insert(0, Watch)
wxlens.forecast("pangu", sys.argv[1], "2020-01-01", "6h", checkpoint=sys.argv[2])
assert "torch" not in sys.modules
"""
    environment = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    subprocess.run([sys.executable, "-c", script, tmp_path / "initial.nc", folder], check=True, env=environment)
