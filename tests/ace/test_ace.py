"""ACE through wxlens, against fme's own runner."""

import http.server
import logging
import pathlib
import shutil
import threading

import numpy as np
import pytest
import torch
import xarray as xr
from xarray.backends import NetCDF4DataStore
from xarray.backends.locks import HDF5_LOCK

import wxlens
from wxlens.data import InputError
from wxlens.modelling import Published
from wxlens_ace import Ace
from wxlens_ace import forcing as forcing_module
from wxlens_ace import model as model_module
from wxlens_ace.emulator import Emulator
from wxlens_ace.forcing import Forcing
from wxlens_ace.stepper import AceStepper

START, STEP = "2020-12-30", np.timedelta64(6, "h")
RENAMED = {
    "sp": "PRESsfc", "skt": "surface_temperature", "t2m": "TMP2m", "q2": "Q2m", "u10": "UGRD10m", "v10": "VGRD10m",
}  # fmt: skip


@pytest.fixture(scope="module")
def reference(folder):
    return xr.load_dataset(folder / "output" / "autoregressive_predictions.nc", decode_timedelta=False)


def assert_near(values, expected):
    np.testing.assert_allclose(values, expected, atol=1e-4 * float(expected.std()), rtol=0, err_msg=expected.name)


@pytest.mark.parametrize("name", ["ace2_tiny_ckpt.tar", "ace2_tiny_ckpt_current_layout.tar"])
def test_every_output_matches_fme(folder, initial, reference, name, monkeypatch):
    monkeypatch.setattr(forcing_module, "_WINDOW", 3)
    forecast = wxlens.forecast("ace", initial, [START, "2020-12-31"], "36h", checkpoint=folder / name)
    forecast = forecast.sel(lead_time=STEP * np.arange(1, 7)).squeeze(drop=True)
    converted = {"z": reference.h500 * 9.80665, "t": reference.TMP850, "tp": reference.PRATEsfc * 21600}
    assert len(forecast) == 50
    for variable, values in forecast.items():
        if "level" in values.dims:
            values = values.sel(level={"z": 500, "t": 850}[variable])
        assert_near(
            values, converted[variable] if variable in converted else reference[RENAMED.get(variable, variable)]
        )


def test_each_member_starts_from_the_day_old_state_of_the_one_before(checkpoint, initial, reference):
    ensemble = wxlens.forecast("ace", initial, START, "24h", checkpoint=checkpoint, members=3).squeeze("init_time")
    for variable, own in RENAMED.items():
        values = ensemble[variable].transpose("member", "lead_time", ...)
        assert_near(values[1, 0], reference[own][0, 3])
        np.testing.assert_array_equal(values[2, 0], values[1, 4])
    # All see the sea temperatures of the same dates.
    sea = xr.load_dataset(checkpoint.parent / "forcing_data" / "forcing_2020.nc").isel(time=4)
    prescribed = sea.ocean_fraction.values > 0.5
    for member in ensemble.skt.sel(lead_time=4 * STEP).values:
        np.testing.assert_array_equal(member[prescribed], sea.surface_temperature.values[prescribed])


def test_a_resumed_state_goes_on_exactly_and_the_process_is_left_as_it_was(folder, checkpoint, initial, tmp_path):
    def process_state():
        flags = torch.is_grad_enabled(), torch.get_default_dtype(), torch.backends.cudnn.benchmark
        return torch.get_rng_state().tolist(), flags, torch.get_num_threads(), list(logging.root.handlers)

    before = process_state()
    emulator = Emulator(checkpoint, "cpu")
    forcing = Forcing(sorted((folder / "forcing_data").iterdir()), emulator.forcings, emulator.time_step)
    stepper, fields = AceStepper(emulator, forcing, ()), xr.load_dataset(initial).isel(time=0)
    inputs = {name: fields[RENAMED.get(name, name)].values.reshape(1, -1) for name in stepper.inputs}
    state = stepper.advance(stepper.start(inputs, int(np.datetime64(START, "s").astype(int))))
    np.savez(tmp_path / "state.npz", **stepper.snapshot(state))
    with np.load(tmp_path / "state.npz") as saved:
        resumed = stepper.resume(dict(saved), state.time)
    unbroken, resumed = (stepper.snapshot(stepper.advance(stepper.advance(each))) for each in (state, resumed))
    np.testing.assert_equal(resumed, unbroken)
    assert any("dry_air" in key for key in unbroken)
    assert process_state() == before


def test_scoring_starts_no_logger_and_writes_nothing(folder, tmp_path, monkeypatch):
    import wandb

    shutil.copytree(folder, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("output"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(wandb, "init", lambda *_, **__: pytest.fail("wandb was started"))
    files, initial = sorted(tmp_path.rglob("*")), "initial_conditions/ic_2020.nc"
    model = {"model": "ace", "checkpoint": "ace2_tiny_ckpt.tar", "initial": initial}
    experiment = {"truth": "forcing_data", "forecasts": {"ACE2": model}, "leads": ["24h"], "variables": ["skt"]}
    results = wxlens.run(experiment | {"metrics": ["rmse"], "regions": ["global"]})
    assert results.table.cases.tolist() == [2]
    assert sorted(tmp_path.rglob("*")) == files


def test_forcing_is_opened_while_no_other_thread_can_be_in_the_netcdf_library(folder, monkeypatch):
    held, describe = [], NetCDF4DataStore.open_store_variable
    forcing = Forcing([folder / "forcing_data/forcing_2020.nc"], ["surface_temperature"], 21600)
    monkeypatch.setattr(
        NetCDF4DataStore, "open_store_variable", lambda *given: held.append(HDF5_LOCK.locked()) or describe(*given)
    )
    forcing.over_step(int(np.datetime64(START, "s").astype(int)))
    assert set(held) == {True}


def test_results_depend_on_the_forcing_beside_the_checkpoint(folder, checkpoint):
    assert set(Ace(checkpoint=checkpoint).files()) == {checkpoint, *(folder / "forcing_data").iterdir()}


@pytest.fixture
def published(folder, tmp_path, monkeypatch):
    """Points the name `era5` at the small model on a server of our own, and gives the paths that are asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            asked.append(path)
            return str(folder / path.removeprefix("/resolve/main/"))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("WXLENS_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("WXLENS_MIRROR")
        monkeypatch.setattr(model_module, "_REPOSITORY", address)
        monkeypatch.setitem(
            Ace.published, "era5", Published({"ace.tar": f"{address}/resolve/main/ace2_tiny_ckpt.tar"}, "")
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield asked
        server.shutdown()


def test_the_published_name_fetches_each_year_of_forcing_once_and_when_needed(initial, reference, published):
    def fetched_for(lead):
        published.clear()
        forecast = wxlens.forecast("ace", initial, "2020-12-31", lead, checkpoint="era5", variables=["skt"])
        assert_near(forecast.skt[0, 1], reference.surface_temperature[1, 0])
        return [path.removeprefix("/resolve/main/") for path in published]

    assert fetched_for("6h") == ["ace2_tiny_ckpt.tar", "forcing_data/forcing_2020.nc"]
    assert fetched_for("24h") == ["forcing_data/forcing_2021.nc"]
    with pytest.raises(InputError, match="covers 1940 to 2022, but the runs span 2020 to 2023"):
        fetched_for("800d")
    assert not published


def test_checkpoints_that_are_more_than_weights_never_reach_fme(folder, tmp_path, monkeypatch):
    from fme.ace.stepper import Stepper

    def refused(saved, message):
        torch.save(saved, tmp_path / "other.tar")
        with pytest.raises(InputError, match=message):
            Emulator(tmp_path / "other.tar", "cpu")

    refused({"stepper": {"config": {}}}, "fme cannot build a model")
    monkeypatch.setattr(Stepper, "from_state", lambda _: pytest.fail("fme got the checkpoint"))
    saved = torch.load(folder / "ace2_tiny_ckpt_current_layout.tar")
    refused(saved | {"origin": pathlib.PurePosixPath("x")}, "is refused: loading it would run `pathlib")
    refused({"model_state": {}}, "not a checkpoint of ACE")
    saved["stepper"]["config"]["step"]["config"]["normalization"]["network"]["global_means_path"] = "means.nc"
    refused(saved, "read its statistics from means.nc")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: [], "finds no forcing files"),
        (lambda data: [data.isel(time=[0, 1, 3, 4])], "lack 2020-12-30T12:00"),
        (lambda data: [data, data], "is in both"),
        (lambda data: [data.drop_vars("global_mean_co2")], "lacks global_mean_co2"),
        (lambda data: [data.convert_calendar("noleap")], "Gregorian"),
        (lambda data: [data.isel(latitude=slice(None, None, -1))], "not the grid of"),
        (lambda data: [data.isel(longitude=slice(8))], "not the grid of"),
    ],
)
def test_unfit_forcing_is_refused_before_the_first_step(
    folder, checkpoint, initial, tmp_path, monkeypatch, change, message
):
    monkeypatch.setattr(Emulator, "step", lambda *_: pytest.fail("it began to run"))
    for number, data in enumerate(change(xr.load_dataset(folder / "forcing_data" / "forcing_2020.nc").drop_encoding())):
        data.to_netcdf(tmp_path / f"{number}.nc")
    with pytest.raises(InputError, match=message):
        wxlens.forecast("ace", initial, START, "24h", checkpoint=checkpoint, forcing=tmp_path)
