import functools
import http.server
import os
import threading

import numpy as np
import pytest
import torch
import xarray as xr

import wxlens
from synthetic import START, area_mean, pick
from toy_models import Extrapolation, Scaled, gain_file
from wxlens.data.remote import transport
from wxlens.modelling import Published


class Handler(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, target):
        target.write(source.read()[: 100 if self.server.breaks_off else None])

    def log_message(self, *words):
        self.server.asked.append(self.path)


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    monkeypatch.setenv("WXLENS_CACHE", str(tmp_path / "cache"))
    (tmp_path / "publisher.invalid").mkdir()
    gain_file(tmp_path / "publisher.invalid/served.pt", 0)
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        server.asked, server.breaks_off = [], False
        files = {"weights.pt": "https://publisher.invalid/served.pt"}
        monkeypatch.setenv("WXLENS_MIRROR", f"http://user:secret@127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(transport, "PAUSES", ())
        monkeypatch.setattr(Extrapolation, "published", {"small": Published(files, "For [tests] only")})
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_published_name_downloads_once_from_the_mirror_and_shows_the_licence(publisher, analyses, capsys):
    publisher.breaks_off = True
    with pytest.raises(wxlens.InputError, match="broke off"):
        wxlens.forecast(Extrapolation(checkpoint="small"), analyses, START, "6h")
    publisher.breaks_off = False
    for _ in range(2):
        forecast = wxlens.forecast(Extrapolation(checkpoint="small"), analyses, START, "6h")
        np.testing.assert_allclose(forecast.t2m[0, 1], analyses.t2m[1] + 1)
    assert publisher.asked == ["/publisher.invalid/served.pt"] * 2
    assert capsys.readouterr().err.count("Licence: For [tests] only") == 2


def test_a_file_that_the_mirror_lacks_is_named_without_its_password(publisher, tmp_path):
    (tmp_path / "publisher.invalid/served.pt").unlink()
    with pytest.raises(wxlens.InputError, match=r"no file at http://127.*fetch https://publisher\.invalid/served\.pt"):
        Extrapolation(checkpoint="small").checkpoints()
    assert not list((tmp_path / "cache").rglob("*.pt"))


def test_stored_scores_depend_on_statistics_of_any_format(analyses, tmp_path):
    analyses.to_netcdf(tmp_path / "analyses.nc")
    (tmp_path / "model").mkdir()
    model, biases = Scaled(checkpoint=gain_file(tmp_path / "model/weights.pt", 1)), []
    for scale in "01":
        (tmp_path / "model/scale.txt").write_text(scale)
        options = {"inits": START, "leads": "6h", "variables": "t2m", "metrics": "bias", "reports": "none"}
        biases.append(pick(wxlens.score(model, tmp_path / "analyses.nc", output=tmp_path / "out", **options), "bias"))
    assert biases[1] - biases[0] == pytest.approx(float(area_mean(analyses.t2m[1] - analyses.t2m[0])), abs=1e-4)


def test_loading_runs_no_code(analyses, tmp_path):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"gain": Planted()}, tmp_path / "planted.pt")
    with pytest.raises(wxlens.InputError, match=r"refused.*mkdir"):
        wxlens.forecast(Extrapolation(checkpoint=tmp_path / "planted.pt"), analyses, START, "6h")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["cut.pt", "cut.safetensors"])
def test_a_damaged_file_is_named(analyses, tmp_path, name):
    (tmp_path / name).write_bytes(gain_file(tmp_path / "whole.pt", 1).read_bytes()[:300])
    with pytest.raises(wxlens.InputError, match=f"{name} is damaged"):
        wxlens.forecast(Extrapolation(checkpoint=tmp_path / name), analyses, START, "6h")


def test_graphcast_from_the_command_line_matches_its_makers(cli, real_data):
    folder = real_data.parent / "models/graphcast/operational"
    cli("forecast", "graphcast", "--initial", folder / "inputs.nc", "--checkpoint", folder / "params.npz",
        "--init", "2023-07-14T12", "--lead", "18h", "-o", "out.nc")  # fmt: skip
    own, expected = xr.load_dataset("out.nc").isel(init_time=0), xr.load_dataset(folder / "rollout.nc").isel(batch=0)
    for name, theirs, factor, limit in (("t2m", "2m_temperature", 1, 2e-3), ("z", "geopotential", 1, 0.2),
                                        ("tp", "total_precipitation_6hr", 1000, 2e-3)):  # fmt: skip
        np.testing.assert_allclose(own[name][1:], factor * expected[theirs], atol=limit, rtol=0)


def test_initial_states_are_brought_to_the_models_levels_and_humidity(real_data):
    folder = real_data.parent / "models/sfno"
    state = wxlens.open_dataset(folder / "input.nc").load()
    # ECMWF's formula for ERA5's relative humidity (IFS documentation, part IV, section 7.4.2).
    t = state.t.astype(float)
    water, ice = (611.21 * np.exp(a * (t - 273.16) / (t - b)) for a, b in ((17.502, 32.19), (22.587, -0.7)))
    vapour = state.r / 100 * (ice + (water - ice) * ((t - 250.16) / 23).clip(0, 1) ** 2)
    q = (0.621981 * vapour / (100 * state.level - 0.378019 * vapour)).assign_attrs(units="kg/kg")
    other = state.drop_vars("r").assign(q=q).drop_sel(level=600).isel(lat=slice(None, None, -1))
    options = {"checkpoint": folder / "weights.tar", "scale_factor": 3}
    start = wxlens.forecast("sfno", other, state.time.values[0], "6h", **options).isel(init_time=0, lead_time=0)
    np.testing.assert_allclose(start.r.drop_sel(level=600), state.r[0].drop_sel(level=600), rtol=3e-3, atol=1e-3)
    share = np.log(600 / 500) / np.log(700 / 500)
    between = (1 - share) * state.z[0].sel(level=500) + share * state.z[0].sel(level=700)
    np.testing.assert_allclose(start.z.sel(level=600), between, rtol=1e-5)
    with pytest.raises(wxlens.InputError, match=r"lacks tcwv, u1000, v1000, z1000, t1000, r1000"):
        wxlens.forecast("sfno", other.drop_vars("tcwv").drop_sel(level=1000), state.time.values[0], "6h", **options)
