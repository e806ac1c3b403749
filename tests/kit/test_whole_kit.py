"""What holds for every metric of the kit."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import synthetic
import wxlens
from synthetic import pick
from wxlens.engine import limits

OF_EVENTS = ("brier", "reliability", "roc", "roc_area", "twcrps", "pod", "far", "csi", "ets", "frequency_bias", "fss")
OF_FIELDS = ("activity", "energy_score", "zonal_spectrum", "effective_resolution")


def kit(**events):
    return [*OF_FIELDS, *({name: events} for name in OF_EVENTS)]


def test_blocks_and_threads_do_not_matter(rain_with_gaps, monkeypatch):
    tables = []
    for values, threads in ((1, "3"), (1 << 30, "1")):
        monkeypatch.setattr(limits, "BLOCK_VALUES", values)
        monkeypatch.setenv("WXLENS_THREADS", threads)
        tables.append(rain_with_gaps.score("seeps", *kit(thresholds=1, percentiles=90)).table)
    pd.testing.assert_frame_equal(*tables, rtol=1e-10)


def test_the_order_of_storage_does_not_matter():
    lat = np.linspace(-90, 90, 9)
    forecast, truth = (each.assign_coords(lat=lat) for each in synthetic.random_pair(0, shape=(9, 16)))
    shuffled = (
        forecast.isel(lat=slice(None, None, -1)).roll(lon=5, roll_coords=True).transpose(..., "lon", "lat", "member")
    )
    shuffled["t2m"] = shuffled.t2m.copy(data=np.ascontiguousarray(shuffled.t2m))
    options = {"metrics": ["spherical_spectrum", *kit(thresholds=281)], "regions": ["global", "land", "europe"]}
    normal = truth.mean("time", keep_attrs=True)
    tables = [wxlens.score(each, truth, climatology=normal, **options).table for each in (forecast, shuffled)]
    pd.testing.assert_frame_equal(*tables, rtol=1e-9)


def test_a_case_without_values_in_a_region_adds_nothing_there(rain_with_gaps):
    rain, metrics = rain_with_gaps, ["seeps", *kit(percentiles=70)]
    rain.members[0] = rain.members[0].where(rain.members.lat < -20)
    later = [str(start) for start in rain.members.init_time.values[1:]]
    # The history ends before the first start, and holds only the January before either.
    rain.truths.tp[0] = np.nan
    tables = [rain.score(*metrics, inits=inits).table.query("region == 'box'") for inits in (None, later)]
    assert_allclose(tables[0].value, tables[1].value)


def test_parts_are_written_as_they_are_named(tmp_path):
    forecast, truth = (each.rename(t2m="index") - 280 for each in synthetic.random_pair(0))
    results = wxlens.score(forecast, truth, metrics=kit(thresholds=-1.5)[4:], output=tmp_path, reports=[])
    assert list(pd.read_csv(tmp_path / "scores.csv", dtype=str).part) == list(results.table.part)


def test_importing_loads_no_heavy_library():
    code = "import sys, wxlens_scores; sys.exit(bool({'numba', 'scipy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def assert_all_have_values(results, names):
    has_values = results.table.groupby(["metric", "forecast"]).value.count() > 0
    assert has_values.all()
    assert set(results.table.metric) == set(names)


def test_on_india_rain(real_data):
    folder = real_data / "india-rain"
    described = {
        "rename": {"day": "lead_time"},
        "units": {"day": "days", "tp": "mm"},
        "lead_offset": "1d",
        "accumulation": "24h",
    }
    results = wxlens.score(
        {name: {"source": folder / name} | described for name in ("aifs", "ifs")},
        {"source": folder / "obs", "accumulation": "24h"},
        metrics=["seeps", "skill", "spherical_spectrum", "wind_vector_rmse", *kit(thresholds=[1, 10], percentiles=90)],
        climatology="truth",
        baseline="ifs",
        leads=["1d", "7d"],
    )
    assert_all_have_values(results, ["seeps", "skill", *OF_FIELDS, *OF_EVENTS])
    for name in ("aifs", "ifs"):
        first, last = pick(results, "seeps", forecast=name)
        assert 0 < first < last < 1


def test_on_seas5(real_data):
    truth = real_data / "seas5/era5_tas.nc"
    results = wxlens.score(
        {"seas5": real_data / "seas5/seas5_tas.nc"},
        truth,
        metrics=["skill", {"twcrps": {"thresholds": 0, "label": "whole"}}, *kit(thresholds=283, percentiles=66.7)],
        climatology={"source": "truth", "period": ["1990-01-01", "2020-12-31"]},
        baseline="seas5",
    )
    assert_all_have_values(results, ["skill", "whole", *OF_FIELDS, *OF_EVENTS])
    assert pick(results, "whole") == pytest.approx([1.01949, 1.27457, 1.12023], rel=1e-4)


def test_on_a_projected_grid(real_data):
    folder = real_data / "wrf-stage4"
    results = wxlens.score(f"{folder}/arw-*", folder / "ST4.2010010112.24h", metrics=["fss", "zonal_spectrum"])
    assert set(results.table.metric) == {"fss"}
    assert (np.diff(results.table.value.to_numpy().reshape(2, -1)) > 0).all()


def test_at_stations():
    forecast, truth = synthetic.random_pair(0)
    reports = truth.t2m[:, 1:3, 2:5].to_dataframe(name="value").reset_index().assign(variable="t2m")
    reports["station"] = reports.groupby(["lat", "lon"]).ngroup().astype(str)
    results = wxlens.score(forecast, reports, metrics=kit(thresholds=281)[1:])
    assert_all_have_values(results, {*OF_FIELDS[1:], *OF_EVENTS} - {"fss", "effective_resolution"})
    probability = (forecast.t2m >= 281).mean("member")
    happened = synthetic.verifying(forecast, truth).t2m >= 281
    expected = probability.where(happened)[..., 1:3, 2:5].mean(["init_time", "lat", "lon"])
    assert_allclose(pick(results, "pod"), expected)
